//! `omni map`.

use std::time::Duration;

use anyhow::Result;
use clap::Args;
use serde_json::Value;

use super::drive::Driving;
use super::exit::Exit;
use super::find::open_service;
use super::flags::{Checks, duration};
use super::input;
use super::inside::{ChildCommand, ParentProgram};
use super::team::{Chosen, TeamArgs};
use crate::runtime::{Items, MapItems, NewRun, Task, decode_items, fields_named, fill};
use crate::types::problem::Problem;

const MOST_ITEMS: usize = 1_000_000;
const MOST_BYTES: usize = 256 << 20;

/// Run one agent for each item, in parallel
#[derive(Args)]
#[command(after_help = "\
Examples:
  omni map \"Review {}\" src/*.rs -j 8
  git ls-files '*.py' | omni map \"Summarise {}\" > summaries.jsonl
  omni map --jsonl \"Translate {text} into {language}\" < phrases.jsonl")]
pub struct Map {
    /// The task, with {} where the item goes
    template: String,
    /// The items; without any, one is read from each line of stdin
    #[arg(value_name = "ITEM")]
    items: Vec<String>,
    /// Each item is JSON, and {field} in the template names one of its fields
    #[arg(long)]
    jsonl: bool,
    /// Fail an item that has worked for this long
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    item_timeout: Option<Duration>,
    /// The fraction of items that must have a result
    #[arg(long, value_name = "FRACTION", default_value_t = 1.0, value_parser = fraction)]
    min_coverage: f64,
    #[command(flatten)]
    team: TeamArgs,
    #[command(flatten)]
    driving: Driving,
    #[command(flatten)]
    checks: Checks,
}

impl Map {
    pub async fn run(self) -> Result<Exit> {
        if self.template.trim().is_empty() {
            return Err(Problem::new("the template is empty")
                .fix("give one, as in `omni map \"Review {}\" *.rs`")
                .into());
        }
        if let Some(parent) = ParentProgram::find()? {
            let items = decode_items(&self.read_items()?.0).collect::<Result<_, _>>()?;
            let item_timeout = self.item_timeout.map(|limit| limit.as_secs_f64());
            let map = Some(Items { items, min_coverage: self.min_coverage, item_timeout });
            let task = Task { query: self.template, agent: self.team.agent.clone(), ..self.checks.task()? };
            return parent.run(ChildCommand { task, map, team: self.team, driving: self.driving }).await;
        }
        let Chosen { team, workspace } = self.team.choose()?;
        let (lines, count) = self.read_items()?;
        let items = MapItems { lines, count, min_coverage: self.min_coverage, item_timeout: self.item_timeout };
        let task = Task { query: self.template, agent: self.team.agent, ..self.checks.task()? };
        let service = open_service()?;
        self.driving
            .drive(&service, |settings| service.start_map(NewRun { team, workspace, settings }, task, items))
            .await
    }

    /// Returns the items as JSON Lines, and their count. All are validated here, before anything is spent.
    fn read_items(&self) -> Result<(Vec<u8>, usize)> {
        if !self.items.is_empty() {
            return self.encode("item", self.items.iter().map(String::as_str));
        }
        let too_long = || Problem::new("the items are over the limit of 256 MiB").fix("split them over several maps");
        let none = || Problem::new("there are no items").fix("give them as arguments, or pipe in one a line");
        let wait = input::Wait { notice: "waiting for items on stdin", timeout: self.driving.limits.timeout };
        let text = input::piped(MOST_BYTES, too_long, wait)?.ok_or_else(none)?;
        self.encode("line", text.lines().map(str::trim))
    }

    fn encode<'a>(&self, unit: &str, written: impl Iterator<Item = &'a str>) -> Result<(Vec<u8>, usize)> {
        let mut lines = Vec::new();
        let mut count = 0;
        let mut first = None;
        for (number, text) in (1..).zip(written).filter(|(_, text)| !text.trim().is_empty()) {
            count += 1;
            if count > MOST_ITEMS {
                return Err(Problem::new("a map takes at most a million items")
                    .fix("split them over several maps")
                    .into());
            }
            let item = if self.jsonl { self.json_item(&format!("{unit} {number}"), text)? } else { text.into() };
            let named = fields_named(&self.template, &item);
            let (first, expected) = first.get_or_insert_with(|| (number, named.clone()));
            if let Some(field) = named.symmetric_difference(expected).next() {
                let lacking = if named.contains(field) { *first } else { number };
                return Err(no_field(&format!("{unit} {lacking}"), field).into());
            }
            serde_json::to_writer(&mut lines, &item)?;
            lines.push(b'\n');
        }
        Ok((lines, count))
    }

    fn json_item(&self, place: &str, text: &str) -> Result<Value, Problem> {
        let item: Value = serde_json::from_str(text).map_err(|error| {
            let why = error.to_string().replace(" at line 1 column", " at column");
            Problem::new(format!("{place} is not JSON: {why}")).fix("put one JSON value on each line")
        })?;
        // An item that is not an object is checked as an empty one, so the error names the template's first field.
        let blank = Value::Object(Default::default());
        fill(&self.template, if item.is_object() { &item } else { &blank }).map_err(|field| no_field(place, &field))?;
        Ok(item)
    }
}

fn no_field(place: &str, field: &str) -> Problem {
    Problem::new(format!("{place} has no field `{field}`")).fix("add it, or take it out of the template")
}

fn fraction(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|fraction| (0.0..=1.0).contains(fraction)).ok_or("it must be between 0 and 1, as in 0.9")
}
