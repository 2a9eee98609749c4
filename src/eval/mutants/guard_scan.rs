//! Finds a program's guards, and which of them matter in at least one instruction.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use quote::ToTokens;
use syn::visit::{self, Visit};

use super::code::{Code, Function, mentions, words};
use super::facts::{Edit, Kind};
use super::harmless::{Exclusion, harm};
use super::trace::trace;
use crate::base::finding::Class;
use crate::base::source::Sources;
use crate::base::text::spaced;

/// A `match` that hands the accounts on in this many arms chooses among instructions.
const DISPATCHER_ARMS: usize = 3;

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

/// Without Anchor, these include helpers, which the caller tells by their being called.
fn handlers(code: &Code) -> Vec<usize> {
    let is_anchor = code.functions.iter().any(|function| function.is_anchor_instruction);
    let is_handler = |index: &usize| {
        let function = &code.functions[*index];
        if is_anchor {
            return function.is_anchor_instruction;
        }
        function.signature.inputs.iter().any(|input| is_account_list(code, input))
            && (code.is_mentioned(function) || function.name == "process_instruction")
            && !is_dispatcher(code, function)
    };
    (0..code.functions.len()).filter(is_handler).collect()
}

pub(super) fn is_account_list(code: &Code, input: &syn::FnArg) -> bool {
    let syn::FnArg::Typed(syn::PatType { ty, .. }) = input else { return false };
    let is_slice =
        matches!(&**ty, syn::Type::Reference(own) if matches!(*own.elem, syn::Type::Slice(_)));
    (is_slice && mentions(ty, &["AccountInfo", "AccountView"]))
        || words(ty.to_token_stream()).iter().any(|word| word.ends_with("Context"))
        || code.struct_named_in(ty).is_some()
}

pub(super) fn is_dispatcher(code: &Code, function: &Function) -> bool {
    struct Arms<'a> {
        lists: Vec<&'a str>,
        most: usize,
    }
    impl Visit<'_> for Arms<'_> {
        fn visit_expr_match(&mut self, choice: &syn::ExprMatch) {
            let handing_on = choice.arms.iter().filter(|arm| mentions(&arm.body, &self.lists));
            self.most = self.most.max(handing_on.count());
            visit::visit_expr_match(self, choice);
        }
    }
    let is_raw_list = |input: &&syn::FnArg| {
        is_account_list(code, input) && mentions(input, &["AccountInfo", "AccountView"])
    };
    let inputs = function.signature.inputs.iter().filter(is_raw_list);
    let names: Vec<_> =
        inputs.filter_map(|input| words(input.to_token_stream()).into_iter().next()).collect();
    let mut arms = Arms { lists: names.iter().map(String::as_str).collect(), most: 0 };
    if !names.is_empty() {
        arms.visit_block(&function.body);
    }
    arms.most >= DISPATCHER_ARMS
}
