//! Holds the source against what else describes the program: its IDLs, and its verified build.

use crate::analysis::access::ProgramMap;
use crate::analysis::idl::Idl;
use crate::audit::report::{CrossCheck, IdlCheck, Provenance, Report};
use crate::base::source::Sources;
use crate::input::chain::Deployment;
use crate::input::workspace::Target;

pub(super) fn cross_check(report: &Report, target: &Target, sources: &Sources) -> CrossCheck {
    let check = |map: &ProgramMap, place: &str, idl: Result<&Idl, &String>| IdlCheck {
        program: map.name.clone(),
        place: place.to_owned(),
        unreadable: idl.err().cloned(),
        disagreements: idl.map(|idl| idl.disagreements(map)).unwrap_or_default(),
    };
    let local = sources.idls.iter().filter_map(|file| {
        let map = report.maps.iter().find(|map| map.path == file.package)?;
        let idl = file.text.clone().and_then(|text| Idl::parse(text.as_bytes()));
        Some(check(map, &format!("`{}`", file.path), idl.as_ref()))
    });
    let mut idls: Vec<_> = local.collect();
    let Some(deployment) = report.deployment.as_ref().filter(|it| it.executable_hash.is_some())
    else {
        return CrossCheck { idls, provenance: None };
    };
    let deployed = deployed_one(deployment, &report.maps, sources);
    let is_described =
        |map: &&ProgramMap| deployment.idls.iter().any(|it| bears_name(map, &it.idl.name));
    let only_one = report.maps.first().filter(|_| report.maps.len() == 1);
    if let Some(map) = deployed.or_else(|| report.maps.iter().find(is_described)).or(only_one) {
        idls.extend(deployment.idls.iter().map(|it| check(map, &it.place, Ok(&it.idl))));
    }
    CrossCheck { idls, provenance: Some(provenance(deployment, deployed, report, target, sources)) }
}

/// The program that declares the address, else the one that the build record names.
fn deployed_one<'m>(
    deployment: &Deployment,
    maps: &'m [ProgramMap],
    sources: &Sources,
) -> Option<&'m ProgramMap> {
    let declaration = format!("declare_id!(\"{}\")", deployment.address);
    let declares_it = |map: &&ProgramMap| {
        let packages = sources.packages.iter().filter(|package| package.path == map.path);
        packages
            .flat_map(|it| &it.files)
            .any(|file| sources.file(*file).text.contains(&declaration))
    };
    let library = deployment
        .build
        .build_source()
        .and_then(|build_source| build_source.value("--library-name"));
    maps.iter()
        .find(declares_it)
        .or_else(|| maps.iter().find(|map| library.is_some_and(|name| bears_name(map, name))))
}

fn bears_name(map: &ProgramMap, name: &str) -> bool {
    map.name.replace('-', "_") == name
}

fn provenance(
    deployment: &Deployment,
    deployed: Option<&ProgramMap>,
    report: &Report,
    target: &Target,
    sources: &Sources,
) -> Provenance {
    let unproven = |reason: String| match &deployment.build.local {
        Some(local) if local.matches => Provenance::LocalBuild,
        _ => Provenance::Unproven { reason },
    };
    let Some(commit) = deployment.build.verified_commit().map(str::to_lowercase) else {
        return unproven("no verified build has the hash of the code on chain".to_owned());
    };
    let Some(program) = deployed.map(|map| map.name.clone()) else {
        return unproven(
            "no program that was read declares the address, or has the recorded name".to_owned(),
        );
    };
    let changes = match &report.origin {
        Some(origin) if origin.commit.starts_with(&commit) => Ok(Vec::new()),
        Some(_) => Err("another commit was fetched".to_owned()),
        None => target.changes_since(&commit, sources).map_err(|error| error.to_string()),
    };
    match changes {
        Ok(files) if files.is_empty() => Provenance::Verified { commit, program },
        Ok(files) => Provenance::Changed { commit, files },
        Err(cause) => unproven(format!("the verified commit is `{commit}`, and {cause}")),
    }
}
