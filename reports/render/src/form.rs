//! The file formats that results are saved in, and how to recognise a file that evictlab wrote in each. That lets a
//! command replace its own earlier output without overwriting anything else.

use crate::report::REPRODUCTION_TITLE;

/// The content security policy of the HTML report, which has been the same in every release.
const PAGE_MARK: &str =
    "content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:\"";
/// The end of a chart's opening tag, which has been the same in every release.
const FIGURE_MARK: &str = r##"role="img" color="#1a1a1a" font-family="Helvetica, Arial, sans-serif"><title>"##;
/// The first of a run's columns in a CSV header.
const FIRST_COLUMNS: &str = "trace,server,policy,clairvoyant,";

/// A file format in which results can be saved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    /// All the results, in the one format that can be read back.
    Json,
    /// A row for each run.
    Csv,
    /// A report with charts, as one page that needs no other file.
    Html,
    /// A report's findings and tables.
    Markdown,
    /// A chart as a figure of its own.
    Svg,
}

impl Form {
    /// The format for a file's extension, given in lower case and without the dot. `None` if it names none.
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
