//! Finds each program's instructions and starts the interpreter on them.

mod anchor;
mod native;
mod reach;
mod solitaire;

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;

use rayon::prelude::*;

use super::Options;
use super::facts::{Framework, Instruction, Program, Unreached};
use super::interp::{Machine, Run};
use super::ir::Type;
use super::resolve::{CrateId, Index, ModuleId, Resolver};
use super::syntax::Crate;
use crate::base::source::{Loss, Span};

/// What every instruction of every program is run with.
pub(super) struct Runner<'a> {
    index: &'a Index<'a>,
    options: &'a Options,
    /// One for each thread of the pool.
    resolvers: Vec<Mutex<Resolver<'a>>>,
    losses: Mutex<Vec<Loss>>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(index: &'a Index<'a>, options: &'a Options) -> Self {
        let resolvers =
            (0..rayon::current_num_threads()).map(|_| Mutex::new(Resolver::new(index))).collect();
        Self { index, options, resolvers, losses: Mutex::default() }
    }

    pub(super) fn into_losses(self) -> Vec<Loss> {
        self.losses.into_inner().expect("no panic holds this lock")
    }

    /// `None` if the crate has no entry point.
    pub(super) fn program(&self, id: CrateId, krate: &Crate) -> Option<Program> {
        let (index, package_id) = (self.index, krate.package?);
        let package = &index.sources.packages[package_id];
        let handlers = anchor::handlers(index, id);
        let rows = solitaire::rows(self, id);
        let entry = native::entry(self, id, handlers.is_some() || !rows.is_empty());
        let uses = |name: &str| {
            package.dependencies.iter().any(|it| it.package == name)
                || index.modules_of(id).any(|module| index.uses_crate(module, name))
        };
        let framework = match (&handlers, entry) {
            (Some(_), _) if uses("quasar-lang") || uses("quasar_lang") => Framework::Quasar,
            (Some(_), _) => Framework::Anchor,
            _ if !rows.is_empty() => Framework::Solitaire,
            (None, None) => return None,
            _ if uses("steel") => Framework::Steel,
            _ if uses("pinocchio") => Framework::Pinocchio,
            _ => Framework::Native,
        };
        let handlers = handlers.unwrap_or_default();
        let mut runs: Vec<Run> =
            handlers.par_iter().filter_map(|handler| anchor::run(self, id, *handler)).collect();
        runs.par_extend(rows.par_iter().filter_map(|row| solitaire::run(self, id, row)));
        runs.extend(entry.into_iter().flat_map(|entry| native::runs(self, id, framework, entry)));

        runs.iter().for_each(|run| trace(&run.instruction));
        if self.options.with_code {
            let items = reach::Items::of(index, id);
            runs.iter_mut().for_each(|run| run.instruction.code = items.reached_by(run));
        }

        let files: BTreeSet<_> =
            index.modules_of(id).filter_map(|module| index.modules[module].ir.file).collect();
        let root = index.sources.file(index.modules[index.crates[id].root].ir.file?);
        let loose_name = || {
            index
                .modules_of(id)
                .map(|module| index.modules[module].ir)
                .find(|module| module.attributes.has("program"))
                .map(|module| module.name.to_string())
        };
        Some(Program {
            name: package
                .root
                .map(|_| package.name.clone())
                .or_else(loose_name)
                .unwrap_or_else(|| root.path.trim_end_matches(".rs").to_owned()),
            path: package.path.clone(),
            package: package_id,
            framework,
            features: krate.features.clone(),
            libraries: self.libraries(id),
            files: files.len(),
            lines: files.iter().map(|file| index.sources.file(*file).text.lines().count()).sum(),
            unreached: self.unreached(id, &runs),
            layouts: runs.iter_mut().flat_map(|run| std::mem::take(&mut run.layouts)).collect(),
            instructions: runs.into_iter().map(|run| run.instruction).collect(),
        })
    }

    fn libraries(&self, program: CrateId) -> Vec<String> {
        let index = self.index;
        let used = (0..index.crates.len())
            .filter(|krate| index.is_library(*krate) && index.sees(program, *krate))
            .filter_map(|krate| Some(&index.sources.packages[index.crates[krate].package?]));
        let names = used.map(|package| match &package.version {
            Some(version) => format!("{} {version}", package.name),
            None => package.name.clone(),
        });
        names.collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn resolver<T>(&self, ask: impl FnOnce(&mut Resolver<'a>) -> T) -> T {
        let own = &self.resolvers[rayon::current_thread_index().unwrap_or_default()];
        ask(&mut own.lock().unwrap_or_else(std::sync::PoisonError::into_inner))
    }

    /// A panic or an exhausted budget costs this instruction only, and is named.
    fn interpret(
        &self,
        program: CrateId,
        framework: Framework,
        span: Span,
        run: impl FnOnce(Machine<'_, 'a>) -> Option<Run>,
    ) -> Option<Run> {
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            self.resolver(|resolver| {
                let mut machine = Machine::new(resolver, program, framework);
                machine.skipped = self.options.with_wire.then(Default::default);
                run(machine)
            })
        }));
        let (span, reason) = match &outcome {
            Ok(Some(Run { instruction, .. })) if instruction.is_partial => {
                let reason = format!(
                    "`{}` was not followed to its end: \
                     it passes a limit on accounts (128), steps, changes or nesting",
                    instruction.name
                );
                (instruction.span, reason)
            }
            Ok(_) => return outcome.ok().flatten(),
            Err(_) => {
                (span, "ares failed while following this instruction; please report it".to_owned())
            }
        };
        self.lose(span, reason);
        outcome.ok().flatten()
    }

    fn lose(&self, span: Span, reason: String) {
        let loss = Loss {
            path: self.index.sources.file(span.file).path.clone(),
            line: Some(span.line),
            reason,
        };
        self.losses.lock().expect("no panic holds this lock").push(loss);
    }

    /// Functions that take an instruction's accounts, and that no instruction calls.
    fn unreached(&self, krate: CrateId, runs: &[Run]) -> Vec<Unreached> {
        let reached: BTreeSet<_> = runs.iter().flat_map(|run| &run.functions).collect();
        let functions = self
            .index
            .modules_of(krate)
            .flat_map(|module: ModuleId| &self.index.modules[module].functions);
        let unreached = functions
            .filter(|function| !reached.contains(function))
            .map(|function| self.index.functions[*function].ir);
        let handlers = unreached.filter(|function| {
            function
                .params
                .iter()
                .any(|param| is_context(&param.ty) || native::is_account_list(&param.ty))
        });
        handlers
            .map(|function| Unreached { name: function.name.to_string(), span: function.span })
            .collect()
    }
}

fn is_context(ty: &Type) -> bool {
    matches!(ty, Type::Path(path) if anchor::CONTEXTS.contains(&path.last().as_str())
        && !path.args.is_empty())
}

fn trace(instruction: &Instruction) {
    let (name, can_succeed) = (&instruction.name, instruction.success != super::facts::Term::FALSE);
    tracing::debug!(
        name,
        can_succeed,
        events = instruction.events.len(),
        terms = instruction.terms.0.len(),
        "followed"
    );
    for event in &instruction.events {
        tracing::trace!("{name}:{} {}", event.span.line, instruction.describe_event(event));
    }
}
