//! The binary, run as a user runs it. `scripts/test` installs the servers and toolchains that these tests start.

mod bad_input;
mod bad_plugins;
mod costs;
mod docs;
mod formats;
mod plugins;
mod real_server;
mod recording;
mod refills;
mod support;
mod sweeps;
mod user_cases;
