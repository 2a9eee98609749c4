//! The deployed program, as people read it.

use super::document::{Cell, Document, Line, quoted};
use super::some_of;
use crate::analysis::idl::{IdlAccount, IdlInstruction};
use crate::base::text::counted;
use crate::input::chain::{Build, BuildStatus, Controller, Deployment, PublishedIdl};

pub(super) fn add(document: &mut Document, deployment: &Deployment, level: usize) {
    document.heading(level, format!("Deployed program `{}`", deployment.address), None);
    let facts = facts(deployment).into_iter().chain(deployment.notes.iter().cloned());
    document.list(facts.map(|text| Line::new(text, None)).collect());
    for text in &deployment.security_txt {
        document.heading(
            level + 1,
            format!("security.txt in {}: self-declared, and not checked", text.place),
            None,
        );
        let fields =
            text.fields.iter().map(|(name, value)| Line::new(format!("{name}: {value}"), None));
        document.list(fields.collect());
    }
}

pub(super) fn add_idl(document: &mut Document, published: &PublishedIdl, level: usize) {
    let title =
        format!("Instructions, by the IDL in {}: self-declared, and not checked", published.place);
    document.heading(level, title, None);
    let row = |IdlInstruction { name, accounts, .. }: &IdlInstruction| {
        let those = |has: fn(&IdlAccount) -> bool| {
            let named = |it: &IdlAccount| {
                format!("`{}`{}", it.name, if it.optional { " (optional)" } else { "" })
            };
            accounts.iter().filter(|it| has(it)).map(named).collect::<Vec<_>>().join(", ")
        };
        let signers = Some(those(|it| it.signer)).filter(|names| !names.is_empty());
        let cells = [
            format!("`{name}`"),
            signers.unwrap_or("none".to_owned()),
            those(|it| it.writable),
            those(|it| !it.writable && !it.signer),
        ];
        cells.map(Cell::Text).into()
    };
    let rows = published.idl.instructions.iter().map(row);
    document.table(&["Instruction", "Signers", "Writable", "Read"], rows.collect());
}

fn facts(deployment: &Deployment) -> Vec<String> {
    let Deployment { state, node, read_at_slot, loader, .. } = deployment;
    let mut facts = vec![format!("State: {state}, says {node} at slot {read_at_slot}")];
    let Some(((loader, size), hash)) =
        loader.zip(deployment.size).zip(deployment.executable_hash.as_ref())
    else {
        return facts;
    };
    let deployed =
        deployment.last_deployed_slot.map(|slot| format!(", last deployed at slot {slot}"));
    facts.push(format!("Code: {size} bytes under loader {loader}{}", deployed.unwrap_or_default()));
    facts.push(format!("Executable hash: `{hash}`"));
    match &deployment.authority {
        Some(authority) => {
            facts.push(format!(
                "Upgrade authority: `{}`, {}",
                authority.address, authority.controller
            ));
            if let Controller::Squads(multisig) = &authority.controller {
                let voters = quoted(multisig.voters.iter().map(ToString::to_string));
                facts.push(format!("Voters: {}", some_of(&voters)));
            }
        }
        None => facts.push("Upgrade authority: none".to_owned()),
    }
    facts.extend(deployment.idls.iter().map(|PublishedIdl { place, idl, .. }| {
        let unsigned = idl.instructions.iter().filter(|it| it.accounts.iter().all(|it| !it.signer));
        let unsigned = match quoted(unsigned.map(|it| &it.name)) {
            names if names.is_empty() => String::new(),
            names => format!(", with no signer in {}", some_of(&names)),
        };
        format!(
            "IDL in {place}, self-declared: `{}` has {}{unsigned}; `ares inspect --program` lists \
             them",
            idl.name,
            counted(idl.instructions.len(), "instruction")
        )
    }));
    facts.extend(deployment.idls.is_empty().then(|| "IDL: none was read".to_owned()));
    facts.extend(
        deployment.security_txt.is_empty().then(|| "security.txt: none was read".to_owned()),
    );
    facts.extend(build(&deployment.build));
    facts
}

fn build(build: &Build) -> Vec<String> {
    let of_source =
        build.build_source().map(|it| format!(" of `{}` at `{}`", it.git_url, it.commit));
    let mut facts = vec![match (build.status, &build.verifier) {
        (BuildStatus::Verified, _) => {
            format!(
                "Verified build: yes, the verifier's build{} has this hash",
                of_source.unwrap_or_default()
            )
        }
        (BuildStatus::Differs, _) => {
            "Verified build: no, the verifier's build has another hash".to_owned()
        }
        (_, Some(_)) => "Verified build: no, says the verifier".to_owned(),
        (_, None) => "Verified build: unknown, with no answer from a verifier".to_owned(),
    }];
    facts.extend(build.records.iter().map(|record| {
        let (url, commit, signer) = (&record.git_url, &record.commit, record.signer);
        format!(
            "Build record, which alone proves nothing: `{url}` at `{commit}`, signed by `{signer}`"
        )
    }));
    facts.extend(build.local.iter().map(|local| match local.matches {
        true => "Your build: it matches".to_owned(),
        false => format!("Your build: it differs, with the hash `{}`", local.hash),
    }));
    facts
}
