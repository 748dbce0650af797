//! The settings as a Markdown table, which `docs/settings.md` repeats.

use crate::console;
use crate::failure::Failure;
use evictlab_config::Spec;

pub fn run() -> Result<(), Failure> {
    let row = |spec: &Spec| {
        let default = if spec.default.is_empty() { "none".into() } else { format!("`{}`", spec.default) };
        format!("| `{}` | {default} | {} | {} |\n", spec.name, spec.kind, spec.help)
    };
    let rows: String = Spec::all_in_replay().map(row).collect();
    console::print(&format!("| Setting | Default | Values | Meaning |\n|---|---|---|---|\n{rows}"))
}
