//! The forms that results are saved in, and how a file in each is known for one of ours.

use crate::report::REPRODUCTION_TITLE;

/// The page's policy and the figure's font have been the same in every release.
const PAGE_MARK: &str =
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\"";
const FIGURE_MARK: &str = r##"role="img" color="#1a1a1a" font-family="Helvetica, Arial, sans-serif"><title>"##;
const FIRST_COLUMNS: &str = "trace,server,policy,clairvoyant,";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Json,
    Csv,
    Html,
    Markdown,
    Svg,
}

impl Form {
    /// `extension` is in lower case.
    pub fn of_extension(extension: &str) -> Option<Self> {
        Some(match extension {
            "json" => Self::Json,
            "csv" => Self::Csv,
            "html" | "htm" => Self::Html,
            "md" => Self::Markdown,
            "svg" => Self::Svg,
            _ => return None,
        })
    }

    /// Whether evictlab wrote this text, in this form.
    pub fn recognises(self, text: &str) -> bool {
        match self {
            Self::Json => evictlab_results::from_json(text).is_ok(),
            Self::Csv => text.lines().next().is_some_and(|header| header.contains(FIRST_COLUMNS)),
            Self::Html => text.contains(PAGE_MARK),
            // A report that was pasted into a longer page has something before its title, or a section after its last.
            Self::Markdown => {
                let last_section = text.rsplit_once("\n## ").map_or("", |(_, section)| section);
                text.starts_with("# ") && last_section.starts_with(REPRODUCTION_TITLE)
            }
            Self::Svg => text.contains(FIGURE_MARK),
        }
    }
}
