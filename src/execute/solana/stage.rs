//! The programs of a workspace, deployed beside each other.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use solana_address::Address;

use super::calls::catalog::{Catalog, Form};
use super::calls::codec::Leaf;
use super::chain::genesis;
use super::chain::people::Person;
use super::chain::runner::{Network, Runner};
use super::chain::step::{Planted, Step};
use super::chain::vm::Vm;
use super::chain::well_known::{self, STRANGERS_PROGRAM};
use super::chain::world::{Held, World};
use crate::analysis::engine::derive::{InstructionFacts, ProgramFacts};
use crate::analysis::engine::facts::Program;
use crate::input::workspace::Binary;

static EMPTY: LazyLock<Vm> = LazyLock::new(|| {
    let mut vm = Vm::new();
    vm.deploy_stand_in(STRANGERS_PROGRAM).expect("the loader takes it");
    vm
});

pub(crate) struct Stage<'f> {
    pub network: Network,
    pub programs: Vec<Deployed<'f>>,
    /// Of all programs, each with the place of its own. Steps name them by their place here.
    pub instructions: Vec<(usize, &'f InstructionFacts<'f>)>,
    /// Each binary's address and the name of its file.
    pub files: Vec<(Address, String)>,
    pub genesis: Step,
    pub start: Arc<World>,
}

pub(crate) struct Deployed<'f> {
    pub catalog: Catalog<'f>,
    pub all_facts: &'f [InstructionFacts<'f>],
    pub binary: Binary,
}

impl<'f> Stage<'f> {
    /// With why each program that is left out is, by its name.
    pub(super) fn new(
        derived: &'f [(ProgramFacts<'f>, Vec<InstructionFacts<'f>>)],
        binaries: &dyn Fn(&Program) -> Result<Binary, String>,
        neighbours: &[Binary],
    ) -> (Self, BTreeMap<String, String>) {
        let (mut vm, mut files) = (EMPTY.clone(), Vec::<(Address, String)>::new());
        let mut deploy = |address: Address, binary: &Binary| {
            if EMPTY.account(address).lamports > 0 && !EMPTY.account(address).executable
                || files.iter().any(|it| it.0 == address)
            {
                return Err(format!("Another program here has the address {address}."));
            }
            vm.deploy(address, &binary.code, Person::Admin.key()).map_err(|error| {
                format!(
                    "LiteSVM cannot load {}: {error}. Build it with `cargo build-sbf`.",
                    binary.origin
                )
            })?;
            files.push((address, binary.file_name.clone()));
            Ok(())
        };
        let given = |binary: &Binary| binary.address.as_ref()?.parse::<Address>().ok();
        let (mut loaded, mut absent) = (Vec::new(), BTreeMap::new());
        for (program_facts, all_facts) in derived {
            let name = &program_facts.program.name;
            let declared =
                all_facts.iter().find_map(|it| it.instruction.wire.address.as_ref()?.parse().ok());
            let deployed = binaries(program_facts.program).and_then(|binary| {
                let address =
                    given(&binary).or(declared).unwrap_or_else(|| well_known::wallet(name));
                deploy(address, &binary).map(|()| (address, program_facts, all_facts, binary))
            });
            match deployed {
                Ok(deployed) => loaded.push(deployed),
                Err(why) => drop(absent.insert(name.clone(), why)),
            }
        }
        for binary in neighbours {
            let address = given(binary).filter(|it| EMPTY.account(*it).lamports == 0);
            if let Some(Err(why)) = address.map(|address| deploy(address, binary)) {
                tracing::debug!(why, "a program is left out");
            }
        }
        let mut network = Network::new(vm);
        let (mut programs, mut instructions) = (Vec::new(), Vec::new());
        for (at, (address, program_facts, all_facts, binary)) in loaded.into_iter().enumerate() {
            let layouts = program_facts.program.layouts.iter().filter(|it| !it.1.is_foreign);
            let tags = layouts
                .filter_map(|(ty, it)| Some((address, it.discriminator.clone()?, ty.clone())));
            network.tags.extend(tags);
            let catalog = Catalog::new(address, &network, program_facts, all_facts);
            instructions.extend(all_facts.iter().map(|facts| (at, facts)));
            programs.push(Deployed { catalog, all_facts, binary });
        }
        let (genesis, start) = Default::default();
        let mut stage = Self { network, programs, instructions, files, genesis, start };
        stage.begin_with(&[], 0);
        (stage, absent)
    }

    pub(super) fn begin_with(&mut self, copied: &[Planted], elapsed: i64) {
        self.genesis = Step { wait: elapsed, ..genesis::step(copied) };
        let mut start = World::default();
        for planted in &self.genesis.planted {
            let catalogs = self.programs.iter().map(|it| &it.catalog);
            let own = catalogs
                .filter(|it| it.program == planted.owner)
                .find_map(|it| it.recognise(&planted.data));
            self.network.plant(&mut start, planted, own);
        }
        let sent = Runner::new(&self.network).prepare(&mut start, &self.genesis);
        if let Some(error) = sent.error {
            tracing::warn!("tokens could not be made for the calls: {error}");
        }
        self.start = start.into();
    }

    pub(crate) fn facts(&self, instruction: usize) -> &'f InstructionFacts<'f> {
        self.instructions[instruction].1
    }

    pub(crate) fn name(&self, instruction: usize) -> &'f str {
        &self.facts(instruction).instruction.name
    }

    pub(crate) fn program_of(&self, instruction: usize) -> &Deployed<'f> {
        &self.programs[self.instructions[instruction].0]
    }

    /// The catalog of the program that owns it, or else the first that knows its type.
    pub(crate) fn catalog_of(&self, held: &Held) -> Option<&Catalog<'f>> {
        let ty = held.ty.as_ref()?;
        let all = self.programs.iter().map(|it| &it.catalog).filter(|it| it.forms.contains_key(ty));
        all.min_by_key(|it| it.program != held.owner)
    }

    pub(crate) fn form_of(&self, held: &Held) -> Option<&Form<'f>> {
        self.catalog_of(held)?.forms.get(held.ty.as_ref()?)
    }

    pub(crate) fn leaves(&self, held: &Held) -> Cow<'_, [Leaf<'f>]> {
        self.form_of(held).map_or(Cow::Borrowed(&[]), |form| form.leaves_in(&held.data))
    }
}

impl Deployed<'_> {
    pub(crate) fn name(&self) -> &str {
        &self.catalog.program_facts.program.name
    }
}
