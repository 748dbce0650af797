//! A TOML table's fields, read as the command-line options of the same names. Each error names its line.

use crate::failure::Failure;
use evictlab_config::nearest;
use std::error::Error;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub struct Field<'a> {
    /// In lower case, with hyphens.
    pub name: String,
    pub value: &'a Spanned<DeValue<'a>>,
    document: Document<'a>,
}

#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl<'a> Document<'a> {
    pub fn wrong(self, offset: usize, problem: &str) -> Failure {
        let line = 1 + self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count();
        Failure::input(format!("{}: line {line}: {problem}", self.name))
    }

    pub fn parse(self) -> Result<DeTable<'a>, Failure> {
        let table = DeTable::parse(self.text).map_err(|error| {
            let problem = format!("{}; this must be TOML, with text such as \"64mb\" in quotes", error.message());
            self.wrong(error.span().map_or(0, |span| span.start), &problem)
        });
        table.map(Spanned::into_inner)
    }

    /// In the file's order.
    pub fn fields(self, table: &'a DeTable<'a>) -> Vec<Field<'a>> {
        let name = |key: &str| key.to_ascii_lowercase().replace('_', "-");
        let mut fields: Vec<_> =
            table.iter().map(|(key, value)| Field { name: name(key.get_ref()), value, document: self }).collect();
        fields.sort_by_key(|field| field.value.span().start);
        fields
    }
}

impl<'a> Field<'a> {
    pub fn wrong(&self, problem: &str) -> Failure {
        self.document.wrong(self.value.span().start, &format!("{}: {problem}", self.name))
    }

    /// Puts this field's line on an error that its value caused.
    pub fn blame<T>(&self, result: Result<T, Failure>) -> Result<T, Failure> {
        result.map_err(
            |failure| if let Failure::Input(problems) = failure { self.wrong(&problems.join("; ")) } else { failure },
        )
    }

    pub fn unknown<'b>(&self, known: impl IntoIterator<Item = &'b str> + Clone) -> Failure {
        let hint = nearest(&self.name, known.clone()).map_or(String::new(), |close| format!(" did you mean {close}?"));
        self.wrong(&format!("there is no such field here;{hint} there are {}", Vec::from_iter(known).join(", ")))
    }

    fn items(&self) -> &'a [Spanned<DeValue<'a>>] {
        self.value.get_ref().as_array().map_or(std::slice::from_ref(self.value), |items| items)
    }

    /// One value or a list, as text.
    pub fn words(&self) -> Result<Vec<String>, Failure> {
        let word = |item: &Spanned<DeValue>| match item.get_ref() {
            DeValue::String(text) => Ok(text.to_string()),
            DeValue::Boolean(is_on) => Ok(if *is_on { "yes" } else { "no" }.into()),
            DeValue::Integer(_) | DeValue::Float(_) => Ok(self.document.text[item.span()].replace('_', "")),
            _ => Err(self.wrong("it must be text, a number or a list of them")),
        };
        if self.items().is_empty() {
            Err(self.wrong("the list is empty; fill it, or leave it out"))
        } else {
            self.items().iter().map(word).collect()
        }
    }

    pub fn word(&self) -> Result<String, Failure> {
        <[String; 1]>::try_from(self.words()?)
            .map(|[word]| word)
            .map_err(|_| self.wrong("it takes one value, not a list"))
    }

    /// The fields of each `[[name]]`, or of a lone `[name]`.
    pub fn tables(&self) -> Result<Vec<Vec<Self>>, Failure> {
        let wrong = || self.wrong(&format!("it must be a table, as in [[{}]]", self.name));
        self.items().iter().map(|item| Ok(self.document.fields(item.get_ref().as_table().ok_or_else(wrong)?))).collect()
    }

    /// The settings in a `set` table. TOML reads `s3-fifo.small` as a table within it.
    fn settings(&self, depth: usize) -> Result<Vec<Self>, Failure> {
        let mut settings = Vec::new();
        for field in self.tables()?.into_iter().flatten() {
            let field =
                if depth == 0 { field } else { Self { name: format!("{}.{}", self.name, field.name), ..field } };
            if field.value.get_ref().is_table() && depth == 0 {
                settings.extend(field.settings(1)?)
            } else {
                settings.push(field)
            }
        }
        Ok(settings)
    }
}

pub fn names_of<A: clap::Args>() -> Vec<String> {
    A::augment_args(clap::Command::new("")).get_arguments().filter_map(|it| it.get_long()).map(String::from).collect()
}

/// Adds the fields one at a time, so that the first that makes `check` fail is the one that is named.
pub fn options<A: clap::Args>(fields: &[&Field], check: impl Fn(&A) -> Result<(), Failure>) -> Result<A, Failure> {
    let parse = |words: &[String]| {
        let matches = A::augment_args(clap::Command::new("").no_binary_name(true)).try_get_matches_from(words);
        matches.and_then(|matches| A::from_arg_matches(&matches)).map_err(|error| {
            Failure::input(error.source().map_or_else(|| error.kind().to_string(), ToString::to_string))
        })
    };
    let mut words = Vec::new();
    let mut add = |field: &Field, word: String| {
        words.push(word);
        field.blame(parse(&words).and_then(|options| check(&options)))
    };
    // A policy's settings are known only once the policy is.
    let (sets, others): (Vec<&Field>, Vec<_>) = fields.iter().partition(|field| field.name == "set");
    for field in others {
        add(field, format!("--{}={}", field.name, field.words()?.join(",")))?;
    }
    for set in sets {
        for field in set.settings(0)? {
            add(&field, format!("--set={}={}", field.name, field.words()?.join(",")))?;
        }
    }
    parse(&words)
}
