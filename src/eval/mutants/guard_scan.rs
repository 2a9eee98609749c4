//! Finds a program's guards, and which of them matter in at least one instruction.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::code::Code;
use super::facts::{Edit, Kind};
use super::handlers::handlers;
use super::harmless::{Exclusion, harm};
use super::trace::trace;
use crate::base::finding::Class;
use crate::base::source::Sources;
use crate::base::text::spaced;

#[derive(Default)]
pub(super) struct GuardScan {
    pub mutations: Vec<Mutation>,
    /// One for each guard that is left out.
    pub harmless: Vec<Exclusion>,
}

pub(super) struct Mutation {
    pub kind: Kind,
    pub class: Class,
    pub file: String,
    pub line: usize,
    /// An instruction that the guard matters to.
    pub handler: String,
    original: Arc<str>,
    edit: Edit,
}

pub(super) fn guard_scan(sources: &Sources) -> GuardScan {
    let mut verdicts = BTreeMap::<Edit, Result<_, _>>::new();
    let audited = sources.packages.iter().filter(|package| package.audited);
    let shallowest = audited
        .filter_map(|package| package.root)
        .min_by_key(|root| sources.file(*root).path.len());
    let code = shallowest.map(|root| Code::read(sources, root)).unwrap_or_default();
    let traces: Vec<_> =
        handlers(&code).into_iter().map(|handler| (handler, trace(&code, handler))).collect();
    let callees: HashSet<_> = traces.iter().flat_map(|(_, trace)| &trace.callees).collect();
    for (handler, trace) in traces.iter().filter(|(handler, _)| !callees.contains(handler)) {
        for guard in &trace.guards {
            if verdicts.get(&guard.edit).is_none_or(Result::is_err) {
                let name = &code.functions[*handler].name;
                verdicts.insert(
                    guard.edit.clone(),
                    harm(guard, trace).map(|class| (guard.kind, class, name)),
                );
            }
        }
    }
    let (mut guard_scan, mut texts) = (GuardScan::default(), BTreeMap::<_, Arc<str>>::new());
    for (edit, verdict) in verdicts {
        let file = sources.file(edit.file);
        match verdict {
            Ok((kind, class, handler)) => guard_scan.mutations.push(Mutation {
                kind,
                class,
                file: file.path.clone(),
                line: file.text[..edit.start].matches('\n').count() + 1,
                handler: handler.clone(),
                original: texts
                    .entry(edit.file)
                    .or_insert_with(|| file.text.as_str().into())
                    .clone(),
                edit,
            }),
            Err(exclusion) => guard_scan.harmless.push(exclusion),
        }
    }
    proc_macro2::extra::invalidate_current_thread_spans();
    guard_scan
}

impl Mutation {
    /// Every line stays where it was.
    pub(super) fn mutated_text(&self) -> String {
        let Edit { start, end, replacement, .. } = &self.edit;
        let lost_lines =
            self.original[*start..*end].matches('\n').count() - replacement.matches('\n').count();
        [&self.original[..*start], replacement, &"\n".repeat(lost_lines), &self.original[*end..]]
            .concat()
    }

    pub(super) fn describe(&self) -> String {
        let removed = spaced(&self.original[self.edit.start..self.edit.end]);
        if self.edit.replacement.is_empty() {
            return format!("removed: {removed}");
        }
        let line = spaced(self.original.lines().nth(self.line - 1).unwrap_or_default());
        format!("removed: `{removed}` became `{}` in {line}", spaced(&self.edit.replacement))
    }
}
