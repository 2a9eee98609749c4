//! Calls into code that has no model and whose source was not read.

use super::Machine;
use super::calls::{Callable, Hints};
use crate::analysis::engine::facts::{Action, Kind, Name, Operator, Term, Traits, ViewKind};
use crate::analysis::engine::resolve::Ty;

/// The programs whose instruction builders take no program id.
const NATIVE_PROGRAMS: [&str; 5] =
    ["stake", "system", "vote", "address_lookup_table", "associated_token_account"];

impl Machine<'_, '_> {
    /// Notes code that was not followed and could refuse the call for who or what an account is.
    pub(crate) fn gap(&mut self, name: &Name, values: &[Term]) {
        let is_identity = |value: &Term| match self.arena.kind(*value) {
            Kind::View(_, _, ViewKind::Borrowed) | Kind::Slice | Kind::Data(_) => false,
            // An address inside a struct is most often on its way to a log.
            Kind::Record(_) | Kind::Many => {
                self.arena.has(*value, Traits::HANDLE) && self.unpatched(*value) == *value
            }
            _ => self.arena.has(*value, Traits::HANDLE | Traits::IDENTITY),
        };
        let inputs: Vec<_> = values.iter().copied().filter(is_identity).collect();
        if !inputs.is_empty() {
            self.note(Action::Gap { name: name.clone(), inputs });
        }
    }

    /// A call into a library that has no model and whose source was not read.
    pub(super) fn call_external(
        &mut self,
        path: &str,
        args: &[Term],
        hints: &Hints,
    ) -> Option<Term> {
        let values: Vec<_> = args.iter().map(|arg| self.read(*arg)).collect();
        let (parent, name) = path.rsplit_once("::").unwrap_or(("", path));
        match (name, &values[..]) {
            ("id", []) => return Some(self.named_constant(&format!("{parent}::ID"))),
            ("check_id", [key]) => {
                let id = self.named_constant(&format!("{parent}::ID"));
                return Some(self.binary(Operator::Eq, *key, id));
            }
            (_, [context, rest @ ..]) if self.is_cpi_context(*context) => {
                let library = path.split("::").next().unwrap_or(path);
                let id = self.named_constant(&format!("{library}::ID"));
                let rest = self.arena.make(Kind::List, rest);
                let is_generated = parent.ends_with("cpi") && !path.starts_with("anchor_spl");
                return self.call_model(
                    "CpiContext",
                    if is_generated { "call_generated" } else { "call_fixed" },
                    Ty::UNKNOWN,
                    vec![*context, id, rest],
                );
            }
            _ => {}
        }
        if parent.contains("instruction")
            && NATIVE_PROGRAMS.iter().any(|program| parent.contains(program))
        {
            let fields = vec![
                ("program_id".into(), self.named_constant(&format!("{parent}::ID"))),
                ("data".into(), self.arena.make(Kind::List, &values)),
            ];
            return Some(self.record("Instruction".into(), Ty::UNKNOWN, Term::OPAQUE, fields));
        }
        if let Some(decoded) = self.external_decoding(name, &values, hints) {
            return Some(decoded);
        }
        // A builder only arranges its arguments; the call that it is for is an event of its own.
        if !parent.contains("instruction") {
            self.gap(&path.into(), &values);
        }
        // The closures that it was given most likely run.
        for callback in &values {
            if let Kind::Callable(id) = self.arena.kind(*callback)
                && let Callable::Closure(closure, ..) = self.callables[*id as usize]
            {
                let (runs, input) =
                    (self.arena.unknown(), self.opaque_call(name, &values[..1], Ty::UNKNOWN));
                self.branch(runs, |this, runs| {
                    if runs {
                        this.apply(*callback, vec![input; closure.params.len()]).map(|_| Term::UNIT)
                    } else {
                        Some(Term::UNIT)
                    }
                });
            }
        }
        Some(self.opaque_call(name, &values, Ty::UNKNOWN))
    }

    fn is_cpi_context(&self, value: Term) -> bool {
        matches!(self.arena.kind(value), Kind::Record(tag) if tag == "CpiContext")
    }
}
