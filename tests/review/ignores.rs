use crate::common::{FAULTY, MANIFEST, ares, exits, package, repaired, write};
use crate::{each, edited, json};

const FIELD: &str = "pub admin: AccountInfo<'info>,";

#[test]
fn a_comment_hides_the_next_declaration_or_its_own_line() {
    for code in [
        format!("// ares: ignore[missing-signer] a crank\n{FIELD}"),
        format!("{FIELD} //Ares:ignore [ Missing_Signer ] - a crank  \r"),
        format!(
            "/* ares: ignore[missing-signer] a crank */\n/// CHECK: none\n#[account(\nmut,\n)]\n{FIELD}"
        ),
    ] {
        let folder = package(&edited(FAULTY, FIELD, &code));
        let report = json(0, folder.path(), &["audit", "."]);
        assert_eq!(each(&report["hidden"], "/reason"), ["a crank"], "{code}");
        assert_eq!(each(&report["notices"], "/message"), [""; 0]);
        exits(1, &mut ares(folder.path(), &["audit", ".", "--no-ignores"]));
    }
}

#[test]
fn a_comment_that_hides_nothing_is_reported() {
    for (comment, complaint) in [
        ("// ares: ignore[missing-signer]", "give a reason"),
        ("// ares: ignore it all", "name a class"),
        ("// ares: ignore[missing-singer] why", "did you mean `missing-signer`"),
        ("// ares: ignore[type-confusion] why", "stale"),
        ("// ares: ignore[missing-signer] why\npub clock: Sysvar<'info, Clock>,", "stale"),
    ] {
        let folder = package(&edited(FAULTY, FIELD, &format!("{comment}\n{FIELD}")));
        let (stdout, _) = exits(1, &mut ares(folder.path(), &["audit", "."]));
        let notice = stdout.lines().find(|line| line.starts_with("note: src/lib.rs:19: "));
        assert!(notice.is_some_and(|notice| notice.contains(complaint)), "{stdout}");
    }
}

#[test]
fn a_string_is_no_comment() {
    let code = format!("#[doc = \"// ares: ignore[missing-signer] why\"] {FIELD}");
    exits(1, &mut ares(package(&edited(FAULTY, FIELD, &code)).path(), &["audit", "."]));
}

#[test]
fn every_format_counts_what_is_hidden() {
    let folder = package(FAULTY);
    write(folder.path(), "ares.toml", "\u{feff}[classes]\r\nignore = [\"Missing Signer\"]\r\n");
    for format in ["text", "markdown", "sarif", "html"] {
        let (stdout, _) = exits(0, &mut ares(folder.path(), &["audit", ".", "--format", format]));
        assert!(stdout.contains("1 hidden (1 by config)"), "{stdout}");
    }
}

#[test]
fn paths_start_at_the_config_whichever_folder_is_audited() {
    let folder = tempfile::tempdir().unwrap();
    write(folder.path(), "Cargo.toml", "[workspace]\nmembers = ['programs/*']");
    write(folder.path(), "programs/mock/Cargo.toml", MANIFEST);
    write(folder.path(), "programs/mock/src/lib.rs", format!("{FAULTY}mod spare;"));
    write(folder.path(), "programs/mock/src/spare.rs", "");
    write(folder.path(), "programs/real/Cargo.toml", MANIFEST.replace("registry", "real"));
    write(folder.path(), "programs/real/src/lib.rs", repaired());
    for (paths, code) in [
        ("exclude = ['programs/mock/src/lib.rs']", 0),
        (r"exclude = ['.\programs\mock\src\lib.rs']", 0),
        ("exclude = ['**/mock/**/lib.rs']", 0),
        ("exclude = ['programs/moc', 'src', '*.rs']", 1),
        ("include = ['programs/real', '**/spare.rs']", 0),
        ("include = ['programs/*']", 1),
    ] {
        write(folder.path(), "ares.toml", format!("[paths]\n{paths}"));
        for target in [".", "programs/mock"] {
            exits(code, &mut ares(folder.path(), &["audit", target]));
        }
    }
}

#[test]
fn a_changed_severity_is_stated() {
    let folder = package(FAULTY);
    write(folder.path(), "ares.toml", "[severities]\nmissing-signer = 'Low'");
    let report = json(0, folder.path(), &["audit", "."]);
    assert_eq!(each(&report["findings"], "/severity"), ["low"]);
    assert_eq!(
        each(&report["notices"], "/message"),
        ["ares.toml changed the severity of 1 result"]
    );
}

#[test]
fn the_flag_beats_the_configs_features() {
    let gated = format!(
        "#[cfg(feature = \"open\")] {FIELD} #[cfg(not(feature = \"open\"))] pub admin: Signer<'info>,"
    );
    let folder = package(&edited(FAULTY, FIELD, &gated));
    write(folder.path(), "Cargo.toml", format!("{MANIFEST}[features]\nopen = []\nshut = []"));
    write(folder.path(), "ares.toml", "features = ['open']");
    exits(1, &mut ares(folder.path(), &["audit", "."]));
    exits(0, &mut ares(folder.path(), &["audit", ".", "--features=shut"]));
}

#[test]
fn a_bad_config_is_an_error_that_names_the_file_and_the_cause() {
    let folder = package(&repaired());
    for (text, cause) in [
        ("\noutput = '/etc/motd'", "line 2: unknown field `output`"),
        ("[paths]\nexlude = []", "unknown field `exlude`"),
        ("[paths]\nexclude = ['a[']", "`a[` is no pattern"),
        ("classes.ignore = ['arbitary-cpi']", "did you mean `arbitrary-cpi`"),
        ("severities.arbitrary-cpi = 'urgent'", "`urgent` is no severity"),
        ("version = 2", "upgrade ares"),
        ("KEY=s3cret", "line 1"),
    ] {
        write(folder.path(), "ares.toml", text);
        let (_, stderr) = exits(2, &mut ares(folder.path(), &["audit", "."]));
        assert!(
            stderr.contains("`ares.toml`") && stderr.contains(cause) && !stderr.contains("s3cret"),
            "{stderr}"
        );
        exits(0, &mut ares(folder.path(), &["audit", ".", "--no-ignores"]));
        assert!(exits(1, &mut ares(folder.path(), &["doctor", "."])).0.contains(cause));
    }
}

#[cfg(unix)]
#[test]
fn a_config_cannot_lead_outside_the_target() {
    let (folder, outside) = (package(FAULTY), tempfile::tempdir().unwrap());
    write(outside.path(), "ares.toml", "classes.ignore = ['missing-signer']");
    std::os::unix::fs::symlink(outside.path().join("ares.toml"), folder.path().join("ares.toml"))
        .unwrap();
    assert!(exits(2, &mut ares(folder.path(), &["audit", "."])).1.contains("leads outside"));
}

#[test]
fn a_misspelt_include_hides_nothing() {
    let folder = package(FAULTY);
    write(folder.path(), "ares.toml", "features = ['mainet']\npaths.include = ['scr']");
    let (stdout, _) = exits(1, &mut ares(folder.path(), &["audit", "."]));
    assert!(
        stdout.contains("`scr`, which matches no Rust file") && stdout.contains("feature `mainet`"),
        "{stdout}"
    );
}
