//! A study file, checked whole before any work starts. Its paths are relative to the working folder.

use super::fields::{Document, Field, names_of, options};
use crate::commands::generate::{self, Shape};
use crate::commands::options::{Choices, Inputs, Limits};
use crate::failure::Failure;
use crate::output::ResultOptions;

use evictlab_traces::Source;
use evictlab_traces::generate::Generator;
use std::path::{Path, PathBuf};

const VERSION: u32 = 1;
const TOP_FIELDS: [&str; 7] = ["version", "title", "about", "baseline", "outputs", "workload", "sweep"];

pub enum Requests {
    /// The path as typed, and as it is opened.
    File(PathBuf, PathBuf),
    Generated(Generator),
}

pub struct Workload {
    pub name: String,
    pub requests: Requests,
    pub inputs: Inputs,
}

impl Workload {
    pub fn of_trace(typed: PathBuf, path: PathBuf) -> Self {
        Self { name: typed.display().to_string(), requests: Requests::File(typed, path), inputs: Inputs::default() }
    }

    pub fn open(&self) -> Result<Source, Failure> {
        let mut source = match &self.requests {
            Requests::File(_, path) => self.inputs.open(path)?,
            Requests::Generated(generator) => self.inputs.with_snapshot(Source::generated("", *generator))?,
        };
        if !source.allows_many_passes() {
            return Err(Failure::input("a study cannot read a pipe; save the trace to a file"));
        }
        source.name.clone_from(&self.name);
        Ok(source)
    }

    fn read(table: &Field, fields: &[Field]) -> Result<Self, Failure> {
        let named = |name: &str| fields.iter().find(|field| field.name == name);
        let among = |names: &[String]| fields.iter().filter(|field| names.contains(&field.name)).collect::<Vec<_>>();
        let (input_names, shape_names) =
            (names_of::<Inputs>(), named("generate").map_or(Vec::new(), |_| names_of::<Shape>()));
        let known =
            ["trace", "generate", "name"].into_iter().chain(input_names.iter().chain(&shape_names).map(String::as_str));
        if let Some(field) = fields.iter().find(|field| !known.clone().any(|name| name == field.name)) {
            return Err(field.unknown(known));
        }
        let (origin, mut workload) = match (named("trace"), named("generate")) {
            (Some(field), None) => (field, Self::of_trace(field.word()?.into(), field.word()?.into())),
            (None, Some(field)) => {
                let (name, shape) = (field.word()?, options::<Shape>(&among(&shape_names), |_| Ok(()))?);
                let pattern = generate::pattern_named(&name).map_err(|problem| field.wrong(&problem))?;
                (
                    field,
                    Self { name, requests: Requests::Generated(shape.generator(pattern)), inputs: Inputs::default() },
                )
            }
            _ => return Err(fields.first().unwrap_or(table).wrong("a workload needs either `trace` or `generate`")),
        };
        workload.name = named("name").map_or(Ok(workload.name), Field::word)?;
        workload.inputs = options(&among(&input_names), Inputs::check)?;
        origin.blame(workload.open())?;
        Ok(workload)
    }
}

#[derive(clap::Args)]
pub struct SweepFields {
    #[command(flatten)]
    pub limits: Limits,
    #[command(flatten)]
    pub choices: Choices,
}

impl SweepFields {
    fn read(fields: &[Field]) -> Result<Self, Failure> {
        let known = names_of::<Self>();
        if let Some(field) = fields.iter().find(|field| !known.contains(&field.name)) {
            return Err(field.unknown(known.iter().map(String::as_str)));
        }
        let read = options(&Vec::from_iter(fields), |it: &Self| Ok(it.choices.sweep(&it.limits)?.check()?))?;
        for field in fields.iter().filter(|field| field.name == "set") {
            field.blame(read.choices.sweep(&read.limits)?.check_together().map_err(Failure::from))?;
        }
        Ok(read)
    }
}

#[derive(Default)]
pub struct StudyFile {
    pub title: String,
    pub about: String,
    pub baseline: Option<String>,
    pub outputs: Vec<PathBuf>,
    pub workloads: Vec<Workload>,
    pub sweeps: Vec<SweepFields>,
}

impl StudyFile {
    pub fn read_title(document: Document) -> Result<String, Failure> {
        let table = document.parse()?;
        document.fields(&table).iter().find(|field| field.name == "title").map_or(Ok(String::new()), Field::word)
    }

    /// Every file that the study reads.
    pub fn files(&self) -> Vec<&Path> {
        let traces = self
            .workloads
            .iter()
            .filter_map(|it| if let Requests::File(_, path) = &it.requests { Some(&**path) } else { None });
        let side_files = self.workloads.iter().flat_map(|workload| workload.inputs.files());
        traces.chain(side_files).chain(self.sweeps.iter().flat_map(|sweep| sweep.choices.files())).collect()
    }

    /// `traces` replace the file's workloads.
    pub fn read(document: Document, traces: Vec<Workload>) -> Result<Self, Failure> {
        let (table, has_traces) = (document.parse()?, !traces.is_empty());
        let (mut fields, mut study) = (document.fields(&table), Self { workloads: traces, ..Self::default() });
        // A newer file is refused for its version, and not for some field of that version.
        fields.sort_by_key(|field| field.name != "version");
        for field in &fields {
            match &*field.name {
                "version" if field.word()? == VERSION.to_string() => {}
                "version" => {
                    return Err(
                        field.wrong(&format!("this evictlab reads version {VERSION} of study files; upgrade it"))
                    );
                }
                "title" => study.title = field.word()?,
                "about" => study.about = field.word()?.split_whitespace().collect::<Vec<_>>().join(" "),
                "baseline" => study.baseline = Some(field.word()?),
                "outputs" => {
                    study.outputs = field.words()?.into_iter().map(PathBuf::from).collect();
                    field.blame(ResultOptions::check_files(&study.outputs, &[]))?;
                }
                "workload" if has_traces => {}
                "workload" => {
                    for fields in field.tables()? {
                        let workload = Workload::read(field, &fields)?;
                        if study.workloads.iter().any(|other| other.name == workload.name) {
                            return Err(
                                fields[0].wrong("an earlier workload has the same name; give this one a `name`")
                            );
                        }
                        study.workloads.push(workload);
                    }
                }
                "sweep" => {
                    study.sweeps = field.tables()?.iter().map(|it| SweepFields::read(it)).collect::<Result<_, _>>()?
                }
                _ => return Err(field.unknown(TOP_FIELDS)),
            }
        }
        if study.workloads.is_empty() || study.sweeps.is_empty() {
            let remedy = "`evictlab run redis-policies --print` shows an example";
            return Err(Failure::input(format!(
                "{}: a study needs a [[workload]] and a [[sweep]]; {remedy}",
                document.name
            )));
        }
        let policies = || study.sweeps.iter().flat_map(|sweep| &sweep.choices.policy);
        let is_listed = |name: &String| policies().any(|policy| name.starts_with(policy.as_str()));
        let lists_all = study.sweeps.iter().all(|sweep| !sweep.choices.policy.is_empty()) && policies().count() > 1;
        match fields.iter().find(|field| field.name == "baseline") {
            Some(field) if lists_all && !study.baseline.as_ref().is_some_and(is_listed) => {
                Err(field.wrong("no sweep has this policy; name one that is compared"))
            }
            _ => Ok(study),
        }
    }
}
