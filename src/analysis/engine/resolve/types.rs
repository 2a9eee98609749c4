//! Types, with aliases and generic arguments substituted.

use super::names::{Def, External, Namespace};
use super::{AdtId, ModuleId, Resolver};
use crate::analysis::engine::ir::{Expr, ExprKind, Name, Operator, Path, Type};

const MAX_DEPTH: usize = 24;
/// Generic aliases can double a type at each step. One with more parts is a loss.
const MAX_PARTS: usize = 20_000;

/// Pointers and cells add nothing to what a value is.
const TRANSPARENT: [&str; 9] =
    ["Box", "Rc", "Arc", "Ref", "RefMut", "RefCell", "Cow", "ManuallyDrop", "MaybeUninit"];
const MAYBES: [&str; 4] = ["Option", "Result", "COption", "ProgramResult"];
const LISTS: [&str; 10] = [
    "Vec",
    "VecDeque",
    "Iter",
    "IterMut",
    "IntoIter",
    "Peekable",
    "BTreeSet",
    "HashSet",
    "ArrayVec",
    "Enumerate",
];

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Ty(u32);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) enum Head {
    Unknown,
    Adt(AdtId),
    /// A primitive, or a type from a library.
    External(Name),
    /// An `Option` or a `Result`.
    Maybe,
    List(Option<u64>),
    Tuple,
    Constant(Name),
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(super) struct TyData {
    pub head: Head,
    pub args: Vec<Ty>,
    pub depth: usize,
}

/// What names mean inside one function or type.
#[derive(Debug, Default, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Scope {
    pub module: ModuleId,
    pub self_ty: Ty,
    pub generics: Vec<(Name, Ty)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct ScopeId(u32);

impl Ty {
    pub(crate) const UNKNOWN: Self = Self(0);

    pub(crate) fn is_known(self) -> bool {
        self != Self::UNKNOWN
    }

    pub(crate) fn or(self, other: Self) -> Self {
        if self.is_known() { self } else { other }
    }
}

impl<'a> Resolver<'a> {
    pub(crate) fn make(&mut self, head: Head, args: Vec<Ty>) -> Ty {
        let depth = args.iter().map(|arg| self.types[arg.0 as usize].depth + 1).max().unwrap_or(0);
        if depth > MAX_DEPTH {
            return Ty::UNKNOWN;
        }
        Ty(self.types.insert_full(TyData { head, args, depth }).0 as u32)
    }

    pub(crate) fn external(&mut self, name: &str) -> Ty {
        self.make(Head::External(name.into()), Vec::new())
    }

    pub(crate) fn head(&self, ty: Ty) -> &Head {
        &self.types[ty.0 as usize].head
    }

    pub(crate) fn args(&self, ty: Ty) -> &[Ty] {
        &self.types[ty.0 as usize].args
    }

    pub(crate) fn arg(&self, ty: Ty, position: usize) -> Ty {
        self.args(ty).get(position).copied().unwrap_or_default()
    }

    /// The type inside any number of `Option`s and `Result`s.
    pub(crate) fn payload(&self, ty: Ty) -> Ty {
        if *self.head(ty) == Head::Maybe { self.payload(self.arg(ty, 0)) } else { ty }
    }

    pub(crate) fn name(&self, ty: Ty) -> Name {
        match self.head(ty) {
            Head::Adt(adt) => self.index.adts[*adt].0.name.clone(),
            Head::External(name) | Head::Constant(name) => name.clone(),
            Head::Maybe => "Maybe".into(),
            Head::List(_) => "List".into(),
            Head::Unknown | Head::Tuple => Name::default(),
        }
    }

    pub(crate) fn adt(&self, ty: Ty) -> Option<&'a crate::analysis::engine::ir::Adt> {
        match self.head(ty) {
            Head::Adt(adt) => Some(self.index.adts[*adt].0),
            _ => None,
        }
    }

    /// Whether the target's source, rather than a library, defines the type.
    pub(crate) fn is_own(&self, ty: Ty) -> bool {
        matches!(self.head(ty), Head::Adt(adt) if !self.index.is_model(self.index.adts[*adt].1))
    }

    pub(crate) fn scope(&mut self, scope: Scope) -> ScopeId {
        ScopeId(self.scopes.insert_full(scope).0 as u32)
    }

    pub(crate) fn scope_data(&self, scope: ScopeId) -> &Scope {
        &self.scopes[scope.0 as usize]
    }

    /// The scope of a struct's or enum's own fields.
    pub(crate) fn scope_inside(&mut self, ty: Ty) -> Option<ScopeId> {
        let Head::Adt(adt) = *self.head(ty) else { return None };
        let (ir, module) = self.index.adts[adt];
        let generics = self.bind(&ir.generics, self.args(ty));
        Some(self.scope(Scope { module, self_ty: ty, generics }))
    }

    pub(super) fn bind(&self, names: &[Name], args: &[Ty]) -> Vec<(Name, Ty)> {
        names
            .iter()
            .enumerate()
            .map(|(at, name)| (name.clone(), args.get(at).copied().unwrap_or_default()))
            .collect()
    }

    pub(crate) fn ty(&mut self, written: &Type, scope: ScopeId) -> Ty {
        let key = (std::ptr::from_ref(written).addr(), scope);
        if let Some(known) = self.written_types.get(&key) {
            return *known;
        }
        self.parts = if self.depth == 0 { 0 } else { self.parts + 1 };
        self.has_overflowed |= self.parts > MAX_PARTS;
        if matches!(written, Type::Unknown) || self.depth > 4 * MAX_DEPTH || self.parts > MAX_PARTS
        {
            return Ty::UNKNOWN;
        }
        // An alias that names itself finds this entry.
        self.written_types.insert(key, Ty::UNKNOWN);
        self.depth += 1;
        let ty = match written {
            Type::Unknown => Ty::UNKNOWN,
            Type::Path(path) => self.path_type(path, &path.segments, &path.args, scope),
            Type::Constant(text) => self.make(Head::Constant(text.clone()), Vec::new()),
            Type::Array(item, length) => {
                let length = length.as_ref().and_then(|length| self.number(&length.body, scope, 0));
                let item = self.ty(item, scope);
                self.make(Head::List(length), vec![item])
            }
            Type::Tuple(items) => {
                let items = self.types_of(items, scope);
                self.make(Head::Tuple, items)
            }
        };
        self.depth -= 1;
        self.written_types.insert(key, ty);
        ty
    }

    pub(crate) fn types_of(&mut self, written: &[Type], scope: ScopeId) -> Vec<Ty> {
        written.iter().map(|ty| self.ty(ty, scope)).collect()
    }

    pub(super) fn generic(&self, name: &Name, scope: ScopeId) -> Option<Ty> {
        let scope = self.scope_data(scope);
        let bound = scope.generics.iter().find(|(generic, _)| generic == name);
        bound.map(|(_, ty)| *ty).or((name == "Self").then_some(scope.self_ty))
    }

    pub(super) fn path_type(
        &mut self,
        path: &Path,
        segments: &[Name],
        args: &[Type],
        scope: ScopeId,
    ) -> Ty {
        let Some(last) = segments.last() else { return Ty::UNKNOWN };
        if let Some(qualifier) = &path.qualifier {
            let ty = self.ty(qualifier, scope);
            return self.member_type(ty, last);
        }
        if let Some(bound) = self.generic(&segments[0], scope) {
            return segments[1..].iter().fold(bound, |ty, name| self.member_type(ty, name));
        }
        let (def, length) = self.resolve(self.scope_data(scope).module, segments, Namespace::Types);
        let args = self.types_of(args, scope);
        if length == segments.len() { self.def_type(&def, args) } else { Ty::UNKNOWN }
    }

    pub(super) fn def_type(&mut self, def: &Def, args: Vec<Ty>) -> Ty {
        match def {
            Def::Adt(adt) => self.make(Head::Adt(*adt), args),
            Def::Alias(alias) => {
                let (alias, module) = self.index.aliases[*alias];
                let generics = self.bind(&alias.generics, &args);
                let scope = self.scope(Scope { module, self_ty: Ty::UNKNOWN, generics });
                self.ty(&alias.ty, scope)
            }
            Def::External(path) => self.external_type(path, path.segments.len(), args),
            _ => Ty::UNKNOWN,
        }
    }

    pub(super) fn external_type(&mut self, path: &External, length: usize, args: Vec<Ty>) -> Ty {
        let name = &path.segments[length - 1];
        let first = args.first().copied().unwrap_or_default();
        // Anchor's `Account<T>` and the token program's `Account` can both be in scope.
        if let Some(model) = self
            .index
            .model(path, length, Namespace::Types)
            .filter(|_| name != "Account" || args.is_empty())
        {
            return self.def_type(model, args);
        }
        match name.as_str() {
            name if TRANSPARENT.contains(&name) && !args.is_empty() => first,
            name if MAYBES.contains(&name) => self.make(Head::Maybe, vec![first]),
            name if LISTS.contains(&name) => self.make(Head::List(None), vec![first]),
            _ => self.make(Head::External(name.clone()), args),
        }
    }

    /// `None` if the type has no such field, as far as is known.
    pub(crate) fn field(&mut self, ty: Ty, name: &Name) -> Option<Ty> {
        match self.head(ty) {
            Head::Maybe => return (name == "0").then(|| self.arg(ty, 0)),
            Head::Tuple => return name.parse().ok().map(|position| self.arg(ty, position)),
            Head::Adt(_) => {}
            _ => return None,
        }
        if let Some(known) = self.fields.get(&(ty, name.clone())) {
            return *known;
        }
        let (adt, scope) = (self.adt(ty)?, self.scope_inside(ty)?);
        // A variant's field is written `Variant.field`.
        let field = match name.split_once('.') {
            Some((variant, field)) => adt
                .variants
                .iter()
                .find(|it| it.name == variant)
                .and_then(|it| it.fields.iter().find(|it| it.name == field)),
            None => adt.fields.iter().find(|field| field.name == *name),
        };
        let found = field.map(|field| self.ty(&field.ty, scope));
        self.fields.insert((ty, name.clone()), found);
        found
    }

    /// Binds the generic parameters in `written` that are still open, by matching it to `actual`.
    pub(crate) fn infer(&self, written: &Type, actual: Ty, generics: &mut [(Name, Ty)]) {
        match written {
            Type::Path(path) if actual.is_known() => match generics
                .iter_mut()
                .find(|(name, _)| path.segments == [name.clone()])
            {
                Some((_, bound)) => *bound = bound.or(actual),
                None if TRANSPARENT.contains(&path.last().as_str())
                    || path.last().ends_with("Result") && *self.head(actual) != Head::Maybe =>
                {
                    path.args.iter().take(1).for_each(|inner| self.infer(inner, actual, generics));
                }
                None => path
                    .args
                    .iter()
                    .zip(self.args(actual))
                    .for_each(|(inner, actual)| self.infer(inner, *actual, generics)),
            },
            Type::Array(item, _) => self.infer(item, self.arg(actual, 0), generics),
            _ => {}
        }
    }

    /// Evaluates an array's length.
    fn number(&mut self, expr: &Expr, scope: ScopeId, depth: usize) -> Option<u64> {
        match &expr.kind {
            ExprKind::Int(value) => u64::try_from(*value).ok(),
            _ if depth > 8 => None,
            ExprKind::Cast(inner, _) => self.number(inner, scope, depth + 1),
            ExprKind::Binary(operator, left, right) => {
                let (left, right) =
                    (self.number(left, scope, depth + 1)?, self.number(right, scope, depth + 1)?);
                match operator {
                    Operator::Add => left.checked_add(right),
                    Operator::Sub => left.checked_sub(right),
                    Operator::Mul => left.checked_mul(right),
                    _ => None,
                }
            }
            ExprKind::Path(path) => {
                let super::Value::Function(constant) = self.value(path, scope) else { return None };
                let constant = &self.index.functions[constant];
                let scope = self.scope(Scope { module: constant.module, ..Scope::default() });
                self.number(&constant.ir.body, scope, depth + 1)
            }
            _ => None,
        }
    }
}
