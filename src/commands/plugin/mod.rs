//! `plugin`: the subcommands for authors of policies, which start a new one, check one and list the built-in ones.

mod check;
mod list;
mod new;

use crate::failure::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Write a working policy with a Makefile
    New(new::Arguments),
    /// Run the conformance suite on a plugin or a built-in policy
    Check {
        /// A .wasm or .so file, or a built-in name
        #[arg(value_name = "FILE")]
        policy: String,
    },
    /// Show each built-in policy's idea, paper, settings and bytes per key
    List,
}

pub fn run(command: Command) -> Result<(), Failure> {
    match command {
        Command::New(arguments) => new::run(&arguments),
        Command::Check { policy } => check::run(&policy),
        Command::List => list::run(),
    }
}
