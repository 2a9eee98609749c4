//! Numbers every module, type and function, and lists them by name.

use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{Def, Namespace};
use crate::analysis::engine::ir::{
    Adt, Alias, Attributes, Entry, Function, Impl, ItemKind, Module, Name, Type, Use,
};
use crate::analysis::engine::syntax::Crate;
use crate::base::source::Sources;

pub(crate) type CrateId = usize;
pub(crate) type ModuleId = usize;
pub(crate) type AdtId = usize;
pub(crate) type FunctionId = usize;

/// Sets of words, from each of which a path to a model must have one.
type Within<'a> = Vec<&'a [Name]>;

pub(crate) struct Index<'a> {
    pub sources: &'a Sources,
    pub crates: Vec<CrateInfo>,
    pub modules: Vec<ModuleInfo<'a>>,
    pub functions: Vec<FunctionInfo<'a>>,
    pub adts: Vec<(&'a Adt, ModuleId)>,
    pub(super) aliases: Vec<(&'a Alias, ModuleId)>,
    pub(super) impls: Vec<ImplInfo<'a>>,
    /// Impls by the name of their trait.
    pub(super) implementors: FxHashMap<Name, Vec<usize>>,
    /// The target's methods and associated items.
    pub(super) members: FxHashMap<Name, Vec<FunctionId>>,
    /// Associated types, each with its impl.
    pub(super) member_types: FxHashMap<Name, Vec<(usize, &'a Type)>>,
    /// Modelled members, by the name of their type and their own.
    pub(super) model_members: FxHashMap<(Name, Name), Vec<FunctionId>>,
    /// Other modelled items.
    pub(super) models: FxHashMap<(Name, Namespace), Vec<(Def, Within<'a>)>>,
    /// The modules that declare each name.
    pub(super) declared: FxHashMap<Name, Vec<ModuleId>>,
    pub(super) imported: FxHashSet<Name>,
}

pub(crate) struct CrateInfo {
    /// `None` for the models.
    pub package: Option<usize>,
    pub root: ModuleId,
    /// The crates whose impls it can use.
    pub(super) sees: FxHashSet<CrateId>,
}

pub(crate) struct ModuleInfo<'a> {
    pub ir: &'a Module,
    pub krate: CrateId,
    pub parent: Option<ModuleId>,
    pub functions: Vec<FunctionId>,
    pub methods: Vec<FunctionId>,
    pub entries: Vec<&'a Entry>,
    /// Each with whether it is public.
    pub(super) items: FxHashMap<(Name, Namespace), (Def, bool)>,
    pub(super) imports: FxHashMap<Name, Vec<(&'a Use, bool)>>,
    pub(super) glob_imports: Vec<(&'a Use, bool)>,
    pub(super) globs: Vec<(Def, bool)>,
}

pub(crate) struct FunctionInfo<'a> {
    pub ir: &'a Function,
    pub module: ModuleId,
    pub(super) owner: Option<usize>,
}

pub(super) struct ImplInfo<'a> {
    pub ir: &'a Impl,
    pub module: ModuleId,
    /// The trait's name, if these are its provided items.
    pub provides: Option<&'a Name>,
}

impl<'a> Index<'a> {
    pub(crate) fn new(sources: &'a Sources, crates: &'a [Crate]) -> Self {
        let mut index = Self {
            sources,
            crates: Vec::new(),
            modules: Vec::new(),
            functions: Vec::new(),
            adts: Vec::new(),
            aliases: Vec::new(),
            impls: Vec::new(),
            implementors: FxHashMap::default(),
            members: FxHashMap::default(),
            member_types: FxHashMap::default(),
            model_members: FxHashMap::default(),
            models: FxHashMap::default(),
            declared: FxHashMap::default(),
            imported: FxHashSet::default(),
        };
        for (id, krate) in crates.iter().enumerate() {
            index.crates.push(CrateInfo {
                package: krate.package,
                root: index.modules.len(),
                sees: FxHashSet::default(),
            });
            index.add_module(&krate.root, id, None, &[]);
        }
        for id in 0..crates.len() {
            index.crates[id].sees = index.dependency_closure(id);
        }
        index.resolve_globs();
        index
    }

    pub(crate) fn is_model(&self, module: ModuleId) -> bool {
        self.crates[self.modules[module].krate].package.is_none()
    }

    pub(crate) fn is_library(&self, krate: CrateId) -> bool {
        self.crates[krate].package.is_some_and(|package| self.sources.packages[package].is_library)
    }

    /// A crate's modules follow its root.
    pub(crate) fn modules_of(&self, krate: CrateId) -> std::ops::Range<ModuleId> {
        self.crates[krate].root
            ..self.crates.get(krate + 1).map_or(self.modules.len(), |next| next.root)
    }

    pub(crate) fn sees(&self, krate: CrateId, other: CrateId) -> bool {
        self.crates[krate].sees.contains(&other)
    }

    pub(crate) fn is_program(&self, krate: CrateId) -> bool {
        self.modules[self.modules_of(krate)]
            .iter()
            .any(|module| !module.entries.is_empty() || module.ir.attributes.has("program"))
    }

    pub(crate) fn model_member(&self, ty: &str, name: &Name) -> Option<FunctionId> {
        self.model_method(ty, name, usize::MAX)
    }

    /// Of those that need no more arguments than there are, the one that takes the most.
    pub(crate) fn model_method(&self, ty: &str, name: &Name, args: usize) -> Option<FunctionId> {
        let params = |function: &FunctionId| self.functions[*function].ir.params.len();
        let named = self.model_members.get(&(ty.into(), name.clone()))?.iter().copied();
        named.filter(|function| params(function) <= args).max_by_key(params)
    }

    /// Crates are in the order of their packages, with the models last.
    pub(super) fn crate_of_package(&self, package: usize) -> Option<CrateId> {
        let first =
            self.crates.partition_point(|krate| krate.package.is_some_and(|own| own < package));
        (self.crates.get(first)?.package == Some(package)).then_some(first)
    }

    fn dependency_closure(&self, start: CrateId) -> FxHashSet<CrateId> {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![start]);
        while let Some(krate) = pending.pop() {
            if let Some(package) = self.crates[krate].package.filter(|_| seen.insert(krate)) {
                let dependencies = self.sources.packages[package].dependencies.iter();
                pending.extend(
                    dependencies.filter_map(|dependency| self.crate_of_package(dependency.source?)),
                );
            }
        }
        seen
    }

    fn add_module(
        &mut self,
        ir: &'a Module,
        krate: CrateId,
        parent: Option<ModuleId>,
        outer: &[&'a [Name]],
    ) -> ModuleId {
        let id = self.modules.len();
        self.modules.push(ModuleInfo {
            ir,
            krate,
            parent,
            functions: Vec::new(),
            methods: Vec::new(),
            entries: Vec::new(),
            items: FxHashMap::default(),
            imports: FxHashMap::default(),
            glob_imports: Vec::new(),
            globs: Vec::new(),
        });
        let (words, is_model) = (within(outer, &ir.attributes), self.is_model(id));
        for item in &ir.items {
            let declare =
                |this: &mut Self, name: &Name, space, def: Def, words: Vec<&'a [Name]>| {
                    if is_model {
                        this.models
                            .entry((name.clone(), space))
                            .or_default()
                            .push((def.clone(), words));
                    } else {
                        this.declared.entry(name.clone()).or_default().push(id);
                    }
                    this.modules[id]
                        .items
                        .entry((name.clone(), space))
                        .or_insert((def, item.is_public));
                };
            match &item.kind {
                ItemKind::Module(inner) => {
                    let def = Def::Module(self.add_module(inner, krate, Some(id), &words));
                    if !is_model {
                        declare(self, &inner.name, Namespace::Types, def, Vec::new());
                    }
                }
                ItemKind::Function(function) => {
                    let function_id = self.functions.len();
                    self.functions.push(FunctionInfo { ir: function, module: id, owner: None });
                    self.modules[id].functions.push(function_id);
                    let aliases =
                        function.attributes.arguments("also").flatten().filter(|_| is_model);
                    for name in aliases.chain([&function.name]) {
                        declare(
                            self,
                            name,
                            Namespace::Values,
                            Def::Function(function_id),
                            within(&words, &function.attributes),
                        );
                    }
                }
                ItemKind::Adt(adt) => {
                    let adt_id = self.adts.len();
                    self.adts.push((adt, id));
                    for space in [Namespace::Types, Namespace::Values] {
                        declare(
                            self,
                            &adt.name,
                            space,
                            Def::Adt(adt_id),
                            within(&words, &adt.attributes),
                        );
                    }
                    self.imported.extend(adt.variants.iter().map(|variant| variant.name.clone()));
                }
                ItemKind::Alias(alias) => {
                    let def = Def::Alias(self.aliases.len());
                    self.aliases.push((alias, id));
                    declare(self, &alias.name, Namespace::Types, def, words.clone());
                }
                ItemKind::Trait(name, provided) => {
                    declare(self, name, Namespace::Types, Def::Trait, Vec::new());
                    self.add_impl(ImplInfo { ir: provided, module: id, provides: Some(name) });
                }
                ItemKind::Impl(ir) => self.add_impl(ImplInfo { ir, module: id, provides: None }),
                ItemKind::Use(import) => match &import.name {
                    Some(name) => {
                        self.imported.insert(name.clone());
                        self.modules[id]
                            .imports
                            .entry(name.clone())
                            .or_default()
                            .push((import, item.is_public));
                    }
                    None => self.modules[id].glob_imports.push((import, item.is_public)),
                },
                ItemKind::Entry(entry) => self.modules[id].entries.push(entry),
            }
        }
        id
    }

    fn add_impl(&mut self, info: ImplInfo<'a>) {
        let owner = self.impls.len();
        for function in &info.ir.functions {
            let id = self.functions.len();
            self.functions.push(FunctionInfo {
                ir: function,
                module: info.module,
                owner: Some(owner),
            });
            self.modules[info.module].methods.push(id);
            match &info.ir.self_ty {
                Type::Path(ty) if self.is_model(info.module) => {
                    let aliases = function.attributes.arguments("also").flatten();
                    for name in aliases.chain([&function.name]) {
                        let key = (ty.last().clone(), name.clone());
                        self.model_members.entry(key).or_default().push(id);
                    }
                }
                _ => self.members.entry(function.name.clone()).or_default().push(id),
            }
        }
        for alias in &info.ir.types {
            self.member_types.entry(alias.name.clone()).or_default().push((owner, &alias.ty));
        }
        if let Some(implemented) = &info.ir.trait_path {
            self.implementors.entry(implemented.last().clone()).or_default().push(owner);
        }
        self.impls.push(info);
    }
}

fn within<'a>(outer: &[&'a [Name]], attributes: &'a Attributes) -> Vec<&'a [Name]> {
    outer.iter().copied().chain(attributes.arguments("within")).collect()
}
