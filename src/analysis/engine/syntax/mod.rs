//! Turns text into IR. The only part of the engine that knows `syn`.

mod attributes;
mod cfg;
mod expressions;
mod fragment;
mod items;
mod limits;
mod lowerer;
mod macro_calls;
mod macro_rules;
mod macro_table;
mod modules;
mod patterns;
mod reader;

use std::sync::Mutex;

use rayon::prelude::*;

use self::cfg::Cfg;
pub(super) use self::macro_rules::CRATE_MARK;
use self::macro_table::MacroTable;
use self::reader::Reader;
use super::ir::Module;
use super::models;
use crate::base::source::{Loss, Sources};

/// One module tree. A package has one, unless it is a folder of loose files.
pub(super) struct Crate {
    /// `None` for the library models.
    pub package: Option<usize>,
    pub root: Module,
    pub features: Vec<String>,
    pub losses: Vec<Loss>,
}

/// Reads the audited packages, the dependencies that have no model, and the models.
pub(super) fn read_crates(sources: &Sources, features: Option<&[String]>) -> Vec<Crate> {
    let cfgs: Vec<_> = sources
        .packages
        .iter()
        .map(|package| {
            let is_read = package.audited || !models::replaces(&package.name);
            is_read.then(|| Cfg::choose(sources, package, features.filter(|_| package.audited)))
        })
        .collect();
    let macros = MacroTable::collect(sources, &cfgs);
    let reader =
        |package, cfg| Reader { sources, macros: &macros, package, cfg, losses: Mutex::default() };

    let roots: Vec<_> = cfgs
        .iter()
        .enumerate()
        .filter_map(|(package, cfg)| Some((package, cfg.as_ref()?)))
        .flat_map(|(package, cfg)| {
            modules::roots(sources, package).into_iter().map(move |root| (package, cfg, root))
        })
        .collect();
    let read_targets = || {
        let crates = roots.par_iter().map(|(package, cfg, root)| {
            let reader = reader(*package, cfg);
            let root = reader.read_tree(*root);
            let features =
                cfg.features.iter().filter(|feature| *feature != "default").cloned().collect();
            Crate { package: Some(*package), root, features, losses: reader.into_losses() }
        });
        crates.collect::<Vec<_>>()
    };
    let no_features = Cfg::default();
    let read_models = || {
        let reader = reader(usize::MAX, &no_features);
        let root = reader.read_models();
        Crate { package: None, root, features: Vec::new(), losses: reader.into_losses() }
    };
    let (mut crates, models) = rayon::join(read_targets, read_models);
    crates.push(models);
    crates
}
