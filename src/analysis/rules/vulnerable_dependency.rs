use super::{Claim, Context, Rule};
use crate::analysis::obligations::Gain;
use crate::base::finding::{Class, Severity};
use crate::base::source::{Dependency, join_path};

pub(super) const RULE: Rule = Rule {
    class: Class::VulnerableDependency,
    summary: "The program is built with a release that has a published advisory",
    page: include_str!("../../../rules/vulnerable-dependency.md"),
    check,
};

#[derive(serde::Deserialize)]
struct Advisory {
    id: String,
    package: String,
    affected: Vec<semver::VersionReq>,
    patched: Option<String>,
    severity: Severity,
    /// The flaw is in the program that the crate holds, not in what calls it.
    #[serde(default)]
    forks_only: bool,
    summary: String,
    url: String,
}

static ADVISORIES: std::sync::LazyLock<Vec<Advisory>> = std::sync::LazyLock::new(|| {
    let file: std::collections::BTreeMap<String, Vec<Advisory>> =
        toml::from_str(include_str!("../../../rules/advisories.toml"))
            .expect("the built-in advisories parse");
    file.into_values().flatten().collect()
});

fn check(context: &Context) -> Vec<Claim> {
    if context.position > 0 {
        return Vec::new();
    }
    let package = context.package;
    let own = Dependency {
        package: package.name.clone(),
        version: package.version.clone(),
        is_pinned: true,
        ..Dependency::default()
    };
    let claims = ADVISORIES.iter().filter_map(|advisory| {
        let used =
            if advisory.forks_only { std::slice::from_ref(&own) } else { &package.dependencies };
        let dependency = used.iter().find(|dependency| dependency.package == advisory.package)?;
        let version = dependency
            .version
            .as_ref()
            .filter(|version| advisory.affected.iter().any(|range| range.matches(version)))?;
        let fix = advisory
            .patched
            .as_ref()
            .map_or("No release fixes it: avoid the affected code.".to_owned(), |patched| {
                format!("Update `{}` to {patched} or later.", advisory.package)
            });
        let gain = match advisory.severity {
            Severity::Critical => Gain::Funds,
            Severity::High => Gain::FundsLater,
            Severity::Medium => Gain::Setting,
            Severity::Low => Gain::Slight,
            Severity::Info => Gain::Nothing,
        };
        let claim = Claim::in_file(
            join_path(&package.path, "Cargo.toml"),
            dependency.line.unwrap_or(1),
            &advisory.id,
            format!("`{}` {version} is affected by {}", advisory.package, advisory.id),
        );
        let claim =
            claim.explain(format!("{} See {}.", advisory.summary, advisory.url), fix).gaining(gain);
        Some(claim.doubt_if(
            !dependency.is_pinned,
            "there is no lockfile, so a later release may be what is built",
        ))
    });
    claims.collect()
}
