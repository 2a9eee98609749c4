//! What Slither's detectors and printers say of a project.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;
use serde::Deserialize;
use serde_json::Value;

use super::{Project, json_lines};

/// The audited party's comments hide nothing: ares has its own way to accept a finding.
const SCRIPT: &str = r#""$SLITHER" . --json - --disable-color --fail-none --show-ignored-findings --exclude-dependencies --exclude-informational --exclude-optimization; echo
"$SLITHER" . --json - --disable-color --ignore-compile --print entry-points,vars-and-auth"#;

static HEADING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^Contract (\S+).* \((.+)#(\d+)(?:-(\d+))?\)$").expect("the pattern is valid")
});

#[derive(Debug, Deserialize)]
pub(crate) struct Detection {
    pub check: String,
    pub impact: String,
    pub confidence: String,
    pub description: String,
    /// The first is the one at fault.
    pub elements: Vec<Element>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Element {
    #[serde(rename = "type")]
    pub kind: String,
    pub name: String,
    pub source_mapping: Mapping,
    #[serde(default)]
    pub type_specific_fields: Specifics,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Mapping {
    pub filename_relative: Option<String>,
    pub lines: Vec<u32>,
    pub starting_column: Option<u32>,
    pub ending_column: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
pub(crate) struct Specifics {
    pub parent: Option<Box<Element>>,
}

/// One that can be deployed.
#[derive(Debug)]
pub(crate) struct Contract {
    pub name: String,
    pub file: String,
    pub lines: (u32, u32),
    pub variables: Vec<String>,
    /// Those that anyone can call and that can change state, by name. Overloads count as one.
    pub functions: BTreeMap<String, Function>,
}

#[derive(Debug, Default)]
pub(crate) struct Function {
    /// The contract that it is inherited from.
    pub base: Option<String>,
    pub modifiers: Vec<String>,
    pub writes: Vec<String>,
    /// The conditions on `msg.sender`.
    pub guards: Vec<String>,
}

pub(crate) struct SlitherOutput {
    pub detections: Vec<Detection>,
    pub contracts: Vec<Contract>,
    /// The name of each contract that was compiled, abstract ones too.
    pub compiled: Vec<String>,
}

impl Element {
    /// The name of the nearest function or contract that it is, or lies in.
    pub(crate) fn within(&self, kind: &str) -> Option<&str> {
        let mut all =
            std::iter::successors(Some(self), |it| it.type_specific_fields.parent.as_deref());
        all.find(|element| element.kind == kind).map(|element| element.name.as_str())
    }
}

impl Project<'_> {
    pub(crate) async fn slither(&self) -> Result<SlitherOutput> {
        let ran = self.run(SCRIPT, &[], &[]).await.context("Slither did not end")?;
        let Ok([detected, printed]) = <[Value; 2]>::try_from(json_lines(&ran)) else {
            bail!("Slither failed: {}", ran.last_words());
        };
        if let Some(failed) = [&detected, &printed].into_iter().find(|it| it["success"] != true) {
            bail!("Slither failed: {:.1000}", failed["error"].as_str().unwrap_or("no message"));
        }
        let detections = detected["results"].get("detectors").map(Vec::deserialize).transpose();
        let printer = |name: &str| {
            let mut printers = printed["results"]["printers"].as_array().into_iter().flatten();
            printers
                .find(|it| it["printer"] == name)
                .context("Slither is too old; install 0.11 or later")
        };
        let mut contracts =
            entry_points(printer("entry-points")?["description"].as_str().unwrap_or_default());
        add_writes(&mut contracts, printer("vars-and-auth")?);
        let tables = printer("vars-and-auth")?["elements"].as_array().into_iter().flatten();
        Ok(SlitherOutput {
            detections: detections.context("Slither's results cannot be read")?.unwrap_or_default(),
            contracts,
            compiled: tables
                .filter_map(|it| Some(it["name"]["name"].as_str()?.to_owned()))
                .collect(),
        })
    }
}

/// This printer has only its tables, as text.
fn entry_points(text: &str) -> Vec<Contract> {
    let text = anstream::adapter::strip_str(text).to_string();
    let (mut contracts, mut is_functions) = (Vec::<Contract>::new(), false);
    for line in text.lines() {
        if let Some(found) = HEADING.captures(line) {
            let number = |at| found.get(at)?.as_str().parse().ok();
            let first = number(3).unwrap_or(1);
            let (variables, functions) = Default::default();
            let (name, file) = (found[1].to_owned(), found[2].to_owned());
            contracts.push(Contract {
                name,
                file,
                lines: (first, number(4).unwrap_or(first)),
                variables,
                functions,
            });
        }
        let cells: Vec<_> = line.split('|').map(str::trim).collect();
        match (contracts.last_mut(), &cells[..]) {
            (
                _,
                [_, title @ ("Variables" | "Functions" | "Function"), "Types" | "Modifiers", ..],
            ) => is_functions = *title != "Variables",
            (Some(contract), [_, signature, modifiers, base, _]) if is_functions => {
                let Some((name, _)) =
                    signature.split_once('(').filter(|(name, _)| *name != "constructor")
                else {
                    continue;
                };
                let function = contract.functions.entry(name.to_owned()).or_default();
                function.base = Some((*base).to_owned()).filter(|base| !base.is_empty());
                function.modifiers.extend(
                    modifiers
                        .split(", ")
                        .filter(|it| !["", "payable"].contains(it))
                        .map(str::to_owned),
                );
            }
            (Some(contract), [_, name, _, _, _]) if !name.is_empty() => {
                contract.variables.push((*name).to_owned())
            }
            _ => {}
        }
    }
    contracts
}

fn add_writes(contracts: &mut [Contract], printed: &Value) {
    // A cell is a list as Python prints it.
    let list = |cell: &Value| {
        let inner =
            cell.as_str().unwrap_or_default().trim_start_matches("['").trim_end_matches("']");
        Vec::from_iter(inner.split("', '").filter(|item| *item != "[]").map(str::to_owned))
    };
    for table in printed["elements"].as_array().into_iter().flatten().map(|it| &it["name"]) {
        let Some(contract) = contracts.iter_mut().find(|it| table["name"] == it.name) else {
            continue;
        };
        for row in table["content"]["rows"].as_array().into_iter().flatten() {
            if let Some(function) =
                row[0].as_str().and_then(|name| contract.functions.get_mut(name))
            {
                function.writes.extend(list(&row[1]));
                function.guards.extend(list(&row[2]));
            }
        }
    }
}
