//! The arguments of a call: which there are, and what an honest caller would give.

use std::sync::Arc;

use super::codec::{Value, below};
use super::draft::{Buffer, Draft, Var};
use super::guesses::Guess;
use crate::analysis::engine::facts::Schema;
use crate::execute::solana::chain::genesis;
use crate::execute::solana::chain::people::Person;
use crate::execute::solana::chain::step::{Argument, Sort};
use crate::execute::solana::chain::vm::clock_field;

/// What a caller pays in, under each guess of scale. It is more than others take out.
const PAID: [i128; 3] = [100_000_000, 100, 5_000_000_000];

/// A bound that is to stand in nobody's way.
const CEILING: i128 = 1_000_000_000_000;

const SPANS: [&str; 8] =
    ["duration", "period", "second", "secs", "interval", "delay", "cooldown", "window"];
const STARTS: [&str; 3] = ["start", "begin", "open"];
const TIMES: [&str; 8] = ["end", "deadline", "expir", "until", "unlock", "_at", "_ts", "time"];
const FLOORS: [&str; 3] = ["min_", "_min", "minimum"];
const CEILINGS: [&str; 4] = ["max", "_cap", "limit", "supply"];
/// Keys that whoever sets an account up mostly keeps.
pub(super) const OFFICES: [&str; 8] =
    ["admin", "authority", "owner", "manager", "operator", "oracle", "treasury", "fee"];

impl Draft<'_, '_> {
    /// By the variables that hold them, or else by the fields that they are written to.
    pub(super) fn label_arguments(&mut self) {
        let written = self.facts.written.iter().flat_map(|it| self.facts.writes(it));
        let written = written.map(|(_, field, value)| (value, field));
        let named = written
            .chain(self.facts.instruction.variables.iter().map(|(term, name)| (*term, name)));
        let labels = named.filter_map(|(term, name)| Some((self.place(term)?.var, name.clone())));
        self.labels = Arc::new(
            labels
                .filter(|(var, name)| {
                    matches!(var, Var::Raw(Buffer::Input, ..))
                        && name.starts_with(char::is_alphabetic)
                })
                .collect(),
        );
    }

    /// All but the bytes that select the instruction.
    pub(crate) fn arguments(&self) -> Vec<(Var, Argument)> {
        let typed = self.input().1.into_iter().map(|(name, leaf)| {
            let sort = match leaf.schema {
                Schema::Int { is_signed, .. } => Sort::Number { is_signed: *is_signed },
                Schema::Bytes(2 | 4 | 8 | 16) => Sort::Number { is_signed: false },
                Schema::Bytes(32) => Sort::Key,
                Schema::Bool | Schema::Maybe { .. } => Sort::Cases(2),
                Schema::Enum { variants, .. } => Sort::Cases(variants.len()),
                Schema::List(_) => Sort::Cases(4),
                _ => Sort::Other,
            };
            // A native program's arguments are the fields of a variant.
            let label = match leaf.path.split_once('.') {
                _ if leaf.path.is_empty() => name.clone(),
                Some((_, field)) if self.inputs.contains_key(&name) => field.into(),
                _ => below(&name, &leaf.path),
            };
            let range = leaf.start..leaf.start + leaf.length;
            (Var::Part(Buffer::Input, name, leaf.path), Argument { name: label, range, sort })
        });
        let raw = self.values.keys().filter_map(|var| {
            let Var::Raw(Buffer::Input, start, length) = *var else { return None };
            let sort = match length {
                1 | 2 | 4 | 8 | 16 => Sort::Number { is_signed: false },
                32 => Sort::Key,
                _ => Sort::Other,
            };
            let range = start..start + length;
            let name =
                self.labels.get(var).cloned().unwrap_or_else(|| format!("data[{range:?}]").into());
            Some((var.clone(), Argument { name, range, sort }))
        });
        let program = self.catalog.program_facts.program;
        let tag = usize::from(program.instructions.len() > 1);
        typed.chain(raw).filter(|(_, argument)| argument.range.start >= tag).collect()
    }

    /// Names are only a guess here. `paid` are those that say how much the actor pays.
    pub(super) fn wish_for_arguments(&mut self, actor: Person, paid: &[Var]) {
        let (own, scale) = ((self.guesses.salt % 89) as i128, self.guesses.pick(Guess::Scale, 3));
        for (at, (var, Argument { name, range, sort })) in self.arguments().into_iter().enumerate()
        {
            let name = name.to_lowercase();
            let says = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
            let clock = if says(&["slot"]) { "slot" } else { "unix_timestamp" };
            let now = i128::from(clock_field(clock, self.elapsed()).unwrap_or_default());
            let is_time = range.len() == 8
                && (says(&TIMES) || says(&["slot"]) || sort == Sort::Number { is_signed: true });
            let value = match sort {
                Sort::Key if says(&["mint", "token"]) => genesis::mints()[at % 2].into(),
                Sort::Key if says(&OFFICES) && !says(&["new"]) => actor.key().into(),
                Sort::Key if !says(&["hash", "root", "seed", "id"]) => actor.partner().key().into(),
                Sort::Number { .. } if says(&["decimals"]) => Value::Int(self.guesses.decimals()),
                Sort::Number { .. } if paid.contains(&var) => Value::Int(PAID[scale] + own),
                Sort::Number { .. } if range.len() >= 4 && says(&SPANS) => Value::Int(3_600),
                Sort::Number { .. } if range.len() >= 8 && !is_time && says(&FLOORS) => {
                    Value::Int(1)
                }
                Sort::Number { .. } if range.len() >= 8 && !is_time && says(&CEILINGS) => {
                    Value::Int(CEILING)
                }
                Sort::Number { .. } if is_time && says(&STARTS) => Value::Int(now),
                Sort::Number { .. } if is_time => Value::Int(now + 86_400 * (1 + at as i128)),
                _ if matches!(var, Var::Raw(..)) => {
                    self.usual(&self.raw_place(Buffer::Input, range.start, range.len()))
                }
                _ => continue,
            };
            self.wish(var, value);
        }
    }
}
