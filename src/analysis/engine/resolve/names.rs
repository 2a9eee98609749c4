//! Follows paths through modules, imports and globs.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::{AdtId, FunctionId, Index, ModuleId, Resolver};
use crate::analysis::engine::ir::Name;
use crate::analysis::engine::syntax::CRATE_MARK;

/// How many imports may lead one to another.
const MAX_IMPORT_CHAIN: usize = 12;

/// A glob can name a module that another glob brought in.
const GLOB_ROUNDS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Namespace {
    Types,
    Values,
}

#[derive(Debug, Clone, PartialEq)]
pub(super) enum Def {
    Module(ModuleId),
    Adt(AdtId),
    Variant(AdtId, Name),
    Alias(usize),
    Trait,
    Function(FunctionId),
    External(Arc<External>),
}

/// A path that leaves the source that was read.
#[derive(Debug, PartialEq)]
pub(super) struct External {
    pub segments: Vec<Name>,
    /// The module whose globs may have supplied the first segment.
    pub through: Option<ModuleId>,
}

/// The imports being followed, to stop at a cycle.
type Chain = Vec<(ModuleId, Name)>;

impl Resolver<'_> {
    /// What the longest possible prefix of a path names, and that prefix's length.
    pub(super) fn resolve(
        &mut self,
        module: ModuleId,
        segments: &[Name],
        space: Namespace,
    ) -> (Def, usize) {
        let index = self.index;
        let first_space = if segments.len() == 1 { space } else { Namespace::Types };
        let first = self.names.entry((module, segments[0].clone(), first_space));
        let first = first
            .or_insert_with(|| {
                index.first_segment(module, &segments[0], first_space, &mut Chain::new())
            })
            .clone();
        index.follow(module, first, segments, space, &mut Chain::new())
    }
}

impl Index<'_> {
    pub(super) fn resolve_globs(&mut self) {
        for _ in 0..GLOB_ROUNDS {
            for module in 0..self.modules.len() {
                let imports = self.modules[module]
                    .glob_imports
                    .iter()
                    .filter(|(import, _)| !import.path.is_empty());
                let globs = imports.map(|(import, is_public)| {
                    (
                        self.import(module, &import.path, Namespace::Types, &mut Chain::new()),
                        *is_public,
                    )
                });
                self.modules[module].globs = globs.collect();
            }
        }
    }

    fn import(&self, module: ModuleId, path: &[Name], space: Namespace, chain: &mut Chain) -> Def {
        let first = self.first_segment(
            module,
            &path[0],
            if path.len() == 1 { space } else { Namespace::Types },
            chain,
        );
        self.follow(module, first, path, space, chain).0
    }

    fn first_segment(
        &self,
        module: ModuleId,
        name: &Name,
        space: Namespace,
        chain: &mut Chain,
    ) -> Option<Def> {
        let krate = &self.crates[self.modules[module].krate];
        match name.as_str() {
            "crate" => return Some(Def::Module(krate.root)),
            "self" => return Some(Def::Module(module)),
            "super" => return self.modules[module].parent.map(Def::Module),
            _ => {}
        }
        let root_of =
            |package| Some(Def::Module(self.crates[self.crate_of_package(package)?].root));
        if let Some(package) = name.strip_prefix(CRATE_MARK) {
            return if krate.package == package.parse().ok() {
                Some(Def::Module(krate.root))
            } else {
                root_of(package.parse().ok()?)
            };
        }
        self.lookup(module, name, space, chain).or_else(|| {
            let package = &self.sources.packages[krate.package?];
            match package.dependencies.iter().find(|dependency| dependency.import_name == *name) {
                Some(dependency) if space == Namespace::Types => {
                    dependency.source.and_then(root_of).or_else(|| {
                        Some(external(vec![dependency.package.replace('-', "_").into()], None))
                    })
                }
                _ => self.among_loose_files(module, name, space),
            }
        })
    }

    fn follow(
        &self,
        module: ModuleId,
        first: Option<Def>,
        segments: &[Name],
        space: Namespace,
        chain: &mut Chain,
    ) -> (Def, usize) {
        let Some(mut def) = first else {
            let last = &segments[segments.len() - 1];
            let loose = (segments[0] == "super")
                .then(|| self.among_loose_files(module, last, space))
                .flatten();
            return (
                loose.unwrap_or_else(|| external(segments.to_vec(), Some(module))),
                segments.len(),
            );
        };
        for (at, name) in segments.iter().enumerate().skip(1) {
            let wanted = if at + 1 == segments.len() { space } else { Namespace::Types };
            def = match &def {
                Def::Module(inner) if name == "super" => {
                    Def::Module(self.modules[*inner].parent.unwrap_or(*inner))
                }
                Def::Module(inner) => match self.lookup(*inner, name, wanted, chain) {
                    Some(found) => found,
                    None => {
                        match self.among_loose_files(*inner, &segments[segments.len() - 1], space) {
                            Some(found) => return (found, segments.len()),
                            None => {
                                return (
                                    external(segments[at - 1..].to_vec(), Some(*inner)),
                                    segments.len(),
                                );
                            }
                        }
                    }
                },
                Def::Adt(adt) if self.has_variant(*adt, name) => Def::Variant(*adt, name.clone()),
                Def::External(path) => {
                    return (
                        external([&path.segments, &segments[at..]].concat(), path.through),
                        segments.len(),
                    );
                }
                _ => return (def, at),
            };
        }
        (def, segments.len())
    }

    pub(super) fn has_variant(&self, adt: AdtId, name: &Name) -> bool {
        self.adts[adt].0.variants.iter().any(|variant| variant.name == *name)
    }

    fn lookup(
        &self,
        module: ModuleId,
        name: &Name,
        space: Namespace,
        chain: &mut Chain,
    ) -> Option<Def> {
        if let Some((def, _)) = self.modules[module].items.get(&(name.clone(), space)) {
            return Some(def.clone());
        }
        if !self.declared.contains_key(name) && !self.imported.contains(name) {
            return None;
        }
        self.search_globs(module, |def, sees_private| match def {
            Def::Module(inner) => self.named(*inner, name, space, sees_private, chain),
            Def::Adt(adt) => self.has_variant(*adt, name).then(|| Def::Variant(*adt, name.clone())),
            _ => None,
        })
    }

    /// Offers the module, and then all that its globs reach, with whether private items show.
    fn search_globs<T>(
        &self,
        start: ModuleId,
        mut offer: impl FnMut(&Def, bool) -> Option<T>,
    ) -> Option<T> {
        let ancestors: Vec<_> =
            std::iter::successors(Some(start), |module| self.modules[*module].parent).collect();
        let (first, mut seen) = (Def::Module(start), FxHashSet::default());
        let mut pending = std::collections::VecDeque::from([&first]);
        while let Some(def) = pending.pop_front() {
            let mut sees_private = false;
            if let Def::Module(module) = def {
                if !seen.insert(*module) {
                    continue;
                }
                sees_private = ancestors.contains(module);
                let globs = self.modules[*module].globs.iter();
                pending.extend(
                    globs
                        .filter(|(_, is_public)| *is_public || sees_private)
                        .map(|(target, _)| target),
                );
            }
            if let Some(found) = offer(def, sees_private) {
                return Some(found);
            }
        }
        None
    }

    fn named(
        &self,
        module: ModuleId,
        name: &Name,
        space: Namespace,
        sees_private: bool,
        chain: &mut Chain,
    ) -> Option<Def> {
        let info = &self.modules[module];
        if let Some((def, _)) = info
            .items
            .get(&(name.clone(), space))
            .filter(|(_, is_public)| *is_public || sees_private)
        {
            return Some(def.clone());
        }
        let imports = info.imports.get(name)?;
        if chain.len() >= MAX_IMPORT_CHAIN || chain.contains(&(module, name.clone())) {
            return None;
        }
        chain.push((module, name.clone()));
        let visible = imports
            .iter()
            .filter(|(import, is_public)| (*is_public || sees_private) && !import.path.is_empty());
        let found =
            visible.take(2).map(|(import, _)| self.import(module, &import.path, space, chain));
        let best = found.min_by_key(|def| matches!(def, Def::External(_)));
        chain.pop();
        best
    }

    /// Loose files have no common root, so a name means the one item that bears it.
    fn among_loose_files(&self, module: ModuleId, name: &Name, space: Namespace) -> Option<Def> {
        let package_of = |module: ModuleId| self.crates[self.modules[module].krate].package;
        let package =
            package_of(module).filter(|package| self.sources.packages[*package].root.is_none())?;
        let modules =
            self.declared.get(name)?.iter().filter(|other| package_of(**other) == Some(package));
        let mut defs =
            modules.filter_map(|other| self.modules[*other].items.get(&(name.clone(), space)));
        let (first, is_public) = defs.next()?;
        (*is_public && !matches!(first, Def::Module(_)) && defs.all(|(other, _)| other == first))
            .then(|| first.clone())
    }

    /// The model that fits an external path best: by its own segments, then by globs in scope.
    pub(super) fn model(&self, path: &External, length: usize, space: Namespace) -> Option<&Def> {
        let candidates = self.models.get(&(path.segments[length - 1].clone(), space))?;
        let written = &path.segments[..length - 1];
        // A program's generated calls may bear the names of a library's helpers.
        let is_generated = matches!(written, [.., _, last] if last == "cpi");
        let is_globbed = |words: &[Name]| {
            let in_glob = |def: &Def, _| {
                let Def::External(glob) = def else { return None };
                glob.segments.iter().any(|word| words.contains(word)).then_some(())
            };
            path.through.filter(|_| !is_generated).is_some_and(|module| {
                self.is_model(module) || self.search_globs(module, in_glob).is_some()
            })
        };
        let score = |sets: &[&[Name]]| {
            let points =
                sets.iter().map(|words| match written.iter().any(|word| words.contains(word)) {
                    true => Some(4),
                    false => is_globbed(words).then_some(1),
                });
            points.sum::<Option<usize>>()
        };
        let scored = candidates.iter().rev().filter_map(|(def, sets)| Some((def, score(sets)?)));
        scored.max_by_key(|(_, score)| *score).map(|(def, _)| def)
    }

    /// The program whose generated `cpi` module a glob has opened, here or else in the same crate.
    /// `None` if a glob on Anchor's own helpers is closer.
    pub(crate) fn globbed_client(&self, module: ModuleId) -> Option<&str> {
        let globs = |module: ModuleId| {
            self.modules[module].globs.iter().filter_map(|(def, _)| match def {
                Def::External(path) => Some(&path.segments[..]),
                _ => None,
            })
        };
        let client = |module| {
            globs(module).find_map(|path| match path {
                [.., program, last] if last == "cpi" => Some(program.as_str()),
                _ => None,
            })
        };
        let has_helpers = globs(module).any(|path| path[0] == "anchor_spl");
        let mut others = self.modules_of(self.modules[module].krate).filter(|_| !has_helpers);
        client(module).or_else(|| others.find_map(client))
    }

    /// Whether the module imports anything from a crate of this name.
    pub(crate) fn uses_crate(&self, module: ModuleId, wanted: &str) -> bool {
        let info = &self.modules[module];
        let mut imports = info.imports.values().flatten().chain(&info.glob_imports);
        imports.any(|(import, _)| import.path.first().is_some_and(|first| first == wanted))
    }
}

fn external(segments: Vec<Name>, through: Option<ModuleId>) -> Def {
    Def::External(Arc::new(External { segments, through }))
}
