//! The items of source that an instruction reaches, for a reader who is shown only those.

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use crate::analysis::engine::interp::Run;
use crate::analysis::engine::ir::{Adt, Name};
use crate::analysis::engine::resolve::{CrateId, FunctionId, Index, ModuleId};
use crate::base::source::Span;

/// The program's own items, and those of its path dependencies.
pub(super) struct Items<'a> {
    index: &'a Index<'a>,
    program: CrateId,
    functions: FxHashMap<&'a Name, Vec<FunctionId>>,
    types: Vec<&'a Adt>,
}

impl<'a> Items<'a> {
    pub(super) fn of(index: &'a Index<'a>, program: CrateId) -> Self {
        let mut items = Self { index, program, functions: FxHashMap::default(), types: Vec::new() };
        for (id, function) in index.functions.iter().enumerate() {
            if items.is_own(function.module) {
                items.functions.entry(&function.ir.name).or_default().push(id);
            }
        }
        let types = index.adts.iter().filter(|(_, module)| items.is_own(*module));
        items.types = types.map(|(adt, _)| *adt).collect();
        items
    }

    /// The accounts, the handler and what it calls, the stored types, then what these only name.
    pub(super) fn reached_by(&self, run: &Run) -> Vec<Span> {
        let function = |id: &FunctionId| self.index.functions[*id].ir;
        let is_own = |id: &FunctionId| self.is_own(self.index.functions[*id].module);
        let mut called: Vec<_> = run.met.iter().copied().filter(is_own).collect();
        // What ran before the handler is dispatch, which also names every other instruction.
        let handler = called.iter().position(|id| function(id).span == run.instruction.span);
        let dispatch: Vec<_> = called.drain(..handler.unwrap_or_default()).collect();
        let followed = called.len();
        let (mut named, mut next): (IndexSet<_>, _) = (called.into_iter().collect(), 0);
        while let Some(id) = named.get_index(next).copied() {
            let mentioned = function(&id).mentions.iter().filter_map(|name| self.only(name));
            // A function that ran called all that matter to it, but its constants left no trace.
            let has_run = run.functions.contains(&id);
            named.extend(mentioned.filter(|other| !has_run || function(other).is_constant));
            next += 1;
        }
        let extents = |ids: &mut dyn Iterator<Item = &FunctionId>| -> Vec<_> {
            ids.map(|id| function(id).extent).collect()
        };
        let all = [
            self.types_around(run.instruction.accounts.iter().map(|account| account.span)),
            extents(&mut named.iter().take(followed)),
            self.types_around(run.layouts.values().filter_map(|layout| layout.span)),
            extents(&mut named.iter().skip(followed).chain(&dispatch)),
        ];
        all.concat().into_iter().collect::<IndexSet<_>>().into_iter().collect()
    }

    fn is_own(&self, module: ModuleId) -> bool {
        let (index, krate) = (self.index, self.index.modules[module].krate);
        !index.is_model(module) && !index.is_library(krate) && index.sees(self.program, krate)
    }

    fn only(&self, name: &Name) -> Option<FunctionId> {
        if let [only] = self.functions.get(name)?[..] { Some(only) } else { None }
    }

    fn types_around(&self, places: impl Iterator<Item = Span>) -> Vec<Span> {
        let around = |place: Span| {
            let mut extents = self.types.iter().map(|adt| adt.extent);
            extents
                .find(|it| it.file == place.file && (it.line..=it.end_line).contains(&place.line))
        };
        places.filter_map(around).collect()
    }
}
