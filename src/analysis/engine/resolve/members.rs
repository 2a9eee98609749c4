//! Finds the target's own methods and associated items for a type.

use super::index::ImplInfo;
use super::{CrateId, FunctionId, Head, Resolver, Scope, ScopeId, Ty};
use crate::analysis::engine::ir::{Name, Type};

impl Resolver<'_> {
    /// The items of this name that the type has, from its impls or else from its traits.
    pub(crate) fn members(&mut self, ty: Ty, name: &Name, program: CrateId) -> Vec<FunctionId> {
        let Some(candidates) = self.index.members.get(name).filter(|_| ty.is_known()) else {
            return Vec::new();
        };
        let key = (ty, name.clone(), program);
        if let Some(known) = self.members.get(&key) {
            return known.clone();
        }
        let index = self.index;
        let owner = |function: &FunctionId| {
            index.functions[*function].owner.map(|owner| &index.impls[owner])
        };
        let mut found = candidates.clone();
        found.retain(|function| {
            owner(function).is_some_and(|owner| self.is_for(owner, ty, program))
        });
        if found.is_empty() {
            found.clone_from(candidates);
            found.retain(|function| {
                owner(function)
                    .and_then(|owner| owner.provides)
                    .is_some_and(|name| self.implements(ty, name, program))
            });
        }
        self.members.insert(key, found.clone());
        found
    }

    /// The associated type of this name, of one of the target's own types.
    pub(super) fn member_type(&mut self, ty: Ty, name: &Name) -> Ty {
        let index = self.index;
        let candidates = index.member_types.get(name).filter(|_| self.is_own(ty));
        let found = candidates
            .into_iter()
            .flatten()
            .find(|(owner, _)| self.is_for(&index.impls[*owner], ty, 0));
        let Some((owner, written)) = found.map(|(owner, ty)| (&index.impls[*owner], *ty)) else {
            return Ty::UNKNOWN;
        };
        let mut generics = self.bind(&owner.ir.generics, &[]);
        self.infer(&owner.ir.self_ty, ty, &mut generics);
        let scope = self.scope(Scope { module: owner.module, self_ty: ty, generics });
        self.ty(written, scope)
    }

    /// Every item of this name that the program can see, with the type that it belongs to.
    pub(crate) fn any_members(&mut self, name: &Name, program: CrateId) -> Vec<(FunctionId, Ty)> {
        let index = self.index;
        let visible = index.members.get(name).into_iter().flatten().filter_map(|function| {
            let owner = &index.impls[index.functions[*function].owner?];
            self.is_visible(owner, program).then(|| (*function, self.self_type(owner)))
        });
        visible.collect()
    }

    pub(crate) fn implements(&mut self, ty: Ty, trait_name: &str, program: CrateId) -> bool {
        let index = self.index;
        let mut impls = index.implementors.get(trait_name).into_iter().flatten();
        self.adt(ty).is_some_and(|adt| adt.attributes.has(trait_name))
            || impls.any(|id| self.is_for(&index.impls[*id], ty, program))
    }

    fn is_visible(&self, owner: &ImplInfo, program: CrateId) -> bool {
        self.index.sees(program, self.index.modules[owner.module].krate)
    }

    fn is_for(&mut self, owner: &ImplInfo, ty: Ty, program: CrateId) -> bool {
        let own = self.self_type(owner);
        let same_head = self.head(own) == self.head(ty)
            || matches!((self.head(own), self.head(ty)), (Head::List(_), Head::List(_)));
        let mut args = self.args(own).iter().zip(self.args(ty));
        let args_fit = args.all(|(own, other)| {
            !self.is_own(*own) || !other.is_known() || self.head(*own) == self.head(*other)
        });
        same_head && args_fit && (self.is_own(ty) || self.is_visible(owner, program))
    }

    /// Unknown for a trait's provided items and for a blanket impl.
    fn self_type(&mut self, owner: &ImplInfo) -> Ty {
        let generics = self.bind(&owner.ir.generics, &[]);
        let scope = self.scope(Scope { module: owner.module, self_ty: Ty::UNKNOWN, generics });
        self.ty(&owner.ir.self_ty, scope)
    }

    /// The scope of a function's body, given what the call site tells about its types.
    pub(crate) fn enter(
        &mut self,
        function: FunctionId,
        self_ty: Ty,
        written: &[Ty],
        args: &[Ty],
        expected: Ty,
    ) -> ScopeId {
        let index = self.index;
        let info = &index.functions[function];
        let mut scope = Scope {
            module: info.module,
            self_ty: Ty::UNKNOWN,
            generics: self.bind(&info.ir.generics, written),
        };
        if let Some(owner) = info.owner.map(|owner| &index.impls[owner]) {
            let declared =
                if index.is_model(info.module) { Ty::UNKNOWN } else { self.self_type(owner) };
            // `let a: Account<T> = Account::try_from(..)` names the arguments on the left.
            let expected = self.payload(expected);
            let self_ty = if self.args(self_ty).iter().all(|arg| !arg.is_known())
                && self.head(expected) == self.head(self_ty)
            {
                expected
            } else {
                self_ty
            };
            let fits = !declared.is_known() || self.head(declared) == self.head(self_ty);
            scope.self_ty = if fits { self_ty } else { declared };
            scope.generics.extend(self.bind(&owner.ir.generics, &[]));
            self.infer(&owner.ir.self_ty, scope.self_ty, &mut scope.generics);
        }
        if !scope.generics.is_empty() {
            for (param, actual) in info.ir.params.iter().zip(args) {
                self.infer(&param.ty, *actual, &mut scope.generics);
            }
            self.infer(strip_maybes(&info.ir.output), self.payload(expected), &mut scope.generics);
        }
        self.scope(scope)
    }

    /// The trait of the target's own that a function implements or is provided by.
    pub(crate) fn own_trait_of(&self, function: FunctionId) -> Option<&Name> {
        let provided = self.index.impls[self.index.functions[function].owner?].provides;
        provided.or(self.trait_of(function)).filter(|name| self.index.declared.contains_key(*name))
    }

    /// The trait that a function implements, if any.
    pub(crate) fn trait_of(&self, function: FunctionId) -> Option<&Name> {
        Some(self.index.impls[self.index.functions[function].owner?].ir.trait_path.as_ref()?.last())
    }
}

fn strip_maybes(ty: &Type) -> &Type {
    match ty {
        Type::Path(path) if path.last().ends_with("Result") || path.last() == "Option" => {
            path.args.first().map_or(ty, strip_maybes)
        }
        _ => ty,
    }
}
