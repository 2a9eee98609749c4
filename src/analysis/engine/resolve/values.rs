//! Says what a path in an expression or a pattern stands for.

use smol_str::format_smolstr;

use super::names::{Def, External, Namespace};
use super::{FunctionId, Head, Resolver, ScopeId, Ty};
use crate::analysis::engine::ir::{Name, Path};

#[derive(Debug, Clone)]
pub(crate) enum Value {
    Function(FunctionId),
    /// A struct, or a variant written `Enum::Variant`.
    Constructor(Name, Ty),
    /// A function or constant of a type, which is unknown for `Trait::item`.
    Associated(Ty, Name),
    /// A const generic parameter's value.
    Text(Name),
    /// An operation of the interpreter, which only models can name.
    Intrinsic(Name),
    /// An item of a library that has no model, with its whole path.
    External(Name),
}

impl Resolver<'_> {
    pub(crate) fn value(&mut self, path: &Path, scope: ScopeId) -> Value {
        let key = (std::ptr::from_ref(path).addr(), scope);
        if let Some(known) = self.values.get(&key) {
            return known.clone();
        }
        let value = self.find_value(path, scope);
        self.values.insert(key, value.clone());
        value
    }

    /// A function or constant that a module declares or imports.
    pub(crate) fn function_in(
        &mut self,
        module: super::ModuleId,
        name: &str,
    ) -> Option<FunctionId> {
        match self.resolve(module, &[name.into()], Namespace::Values).0 {
            Def::Function(function) => Some(function),
            _ => None,
        }
    }

    /// The function that a path in the body of another names.
    pub(crate) fn function_named(
        &mut self,
        segments: &[Name],
        user: FunctionId,
        program: super::CrateId,
    ) -> Option<FunctionId> {
        let scope = self.enter(user, Ty::UNKNOWN, &[], &[], Ty::UNKNOWN);
        match self.find_value(&Path { segments: segments.to_vec(), ..Path::default() }, scope) {
            Value::Function(function) => Some(function),
            Value::Associated(ty, name) => self.members(ty, &name, program).pop(),
            _ => None,
        }
    }

    fn find_value(&mut self, path: &Path, scope: ScopeId) -> Value {
        let (module, last) = (self.scope_data(scope).module, path.last());
        if let Some(qualifier) = &path.qualifier {
            let ty = self.ty(qualifier, scope);
            return self.associated(ty, last);
        }
        match (
            &path.segments[..],
            path.segments.first().and_then(|first| self.generic(first, scope)),
        ) {
            ([], _) => return Value::External(Name::default()),
            ([_], Some(ty)) if last == "Self" => return Value::Constructor(self.name(ty), ty),
            ([_], Some(ty)) => return Value::Text(self.name(ty)),
            ([_, _], Some(ty)) => return self.associated(ty, last),
            ([_, member, _], Some(ty)) => {
                let ty = self.member_type(ty, member);
                return self.associated(ty, last);
            }
            ([_], None) if self.index.is_model(module) && last.starts_with("__") => {
                return Value::Intrinsic(last[2..].into());
            }
            _ => {}
        }
        let (def, length) = self.resolve(module, &path.segments, Namespace::Values);
        let is_whole = length == path.segments.len();
        let args = self.types_of(
            if is_whole && path.parent_args.is_empty() { &path.args } else { &path.parent_args },
            scope,
        );
        match def {
            Def::Function(function) => Value::Function(function),
            Def::Variant(adt, variant) => {
                let ty = self.make(Head::Adt(adt), args);
                self.associated(ty, &variant)
            }
            Def::External(external) => self.external_value(path, &external, args, scope),
            _ => match self.def_type(&def, args) {
                ty if is_whole => Value::Constructor(self.name(ty), ty),
                ty => self.associated(ty, last),
            },
        }
    }

    fn associated(&mut self, ty: Ty, name: &Name) -> Value {
        match self.head(ty) {
            Head::Maybe if is_type_name(name) => maybe(name),
            Head::Adt(adt) if !self.index.has_variant(*adt, name) => {
                Value::Associated(ty, name.clone())
            }
            Head::External(_) | Head::Unknown if !is_type_name(name) => {
                Value::Associated(ty, name.clone())
            }
            Head::Adt(_) | Head::External(_) => {
                Value::Constructor(format_smolstr!("{}::{name}", self.name(ty)), ty)
            }
            _ => Value::Associated(ty, name.clone()),
        }
    }

    fn external_value(
        &mut self,
        path: &Path,
        external: &External,
        args: Vec<Ty>,
        scope: ScopeId,
    ) -> Value {
        let (segments, length) = (&external.segments, external.segments.len());
        let last = &segments[length - 1];
        if matches!(last.as_str(), "Ok" | "Some" | "Err" | "None") {
            return maybe(last);
        }
        if let [.., parent, _] = &segments[..]
            && (parent.starts_with(char::is_uppercase) || is_primitive(parent))
        {
            let args = if path.parent_args.is_empty() { Vec::new() } else { args };
            let ty = self.external_type(external, length - 1, args);
            return self.associated(ty, last);
        }
        match self.index.model(external, length, Namespace::Values) {
            Some(Def::Function(function)) => Value::Function(*function),
            _ if is_type_name(last) && !last.ends_with('!') => {
                // An alias is no value, yet `Alias { .. }` builds one.
                let ty = self.path_type(path, &path.segments, &path.args, scope);
                Value::Constructor(if ty.is_known() { self.name(ty) } else { last.clone() }, ty)
            }
            _ => Value::External(segments.join("::").into()),
        }
    }
}

fn maybe(variant: &str) -> Value {
    Value::Constructor(
        if matches!(variant, "Ok" | "Some") { "Some" } else { "None" }.into(),
        Ty::UNKNOWN,
    )
}

/// Rust's lints hold types and variants to this case, and constants to capitals alone.
fn is_type_name(name: &str) -> bool {
    name.starts_with(char::is_uppercase) && name.contains(char::is_lowercase)
}

fn is_primitive(name: &str) -> bool {
    name.strip_prefix(['u', 'i', 'f'])
        .is_some_and(|width| width == "size" || width.parse::<u8>().is_ok())
}
