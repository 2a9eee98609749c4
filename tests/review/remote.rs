use std::net::TcpListener;

use crate::common::{FAULTY, MANIFEST, ares, exits, package, repaired, write};
use crate::{commit, each, edited, git, json};

#[test]
fn a_url_is_audited_at_its_revision_and_the_report_has_the_commit() {
    let (folder, elsewhere) = (package(FAULTY), tempfile::tempdir().unwrap());
    let first = commit(folder.path());
    git(folder.path(), &["tag", "--annotate", "--message=first", "v1"]);
    write(folder.path(), "src/lib.rs", repaired());
    let second = commit(folder.path());
    let url = format!("file://{}", folder.path().display());
    assert_eq!(json(0, elsewhere.path(), &["audit", "--source", &url])["source"]["commit"], second);
    for revision in ["v1", &first, &first[..9], "main~1"] {
        let report = json(1, elsewhere.path(), &["audit", &url, "--rev", revision, "--subdir=src"]);
        assert_eq!(report["source"]["commit"], first);
        assert_eq!(each(&report["findings"], "/location/file"), ["lib.rs"]);
    }
    for format in ["text", "markdown", "sarif", "html"] {
        assert!(
            exits(0, &mut ares(elsewhere.path(), &["audit", &url, "--format", format]))
                .0
                .contains(&second)
        );
    }
    for (option, cause) in [
        ("--rev=v2", "no commit `v2`"),
        ("--subdir=absent", "check the folder"),
        ("--subdir=..", "inside"),
    ] {
        let (_, stderr) = exits(2, &mut ares(elsewhere.path(), &["audit", &url, option]));
        assert!(stderr.contains(cause), "{stderr}");
    }
}

#[cfg(unix)]
#[test]
fn a_fetched_link_leads_nowhere_outside() {
    let (folder, outside) = (package(&repaired()), package(FAULTY));
    std::os::unix::fs::symlink(outside.path(), folder.path().join("away")).unwrap();
    commit(folder.path());
    let url = format!("file://{}", folder.path().display());
    assert!(
        !each(&json(3, folder.path(), &["audit", &url])["findings"], "/class")
            .contains(&"missing-signer")
    );
    exits(2, &mut ares(folder.path(), &["audit", &url, "--subdir=away"]));
}

#[test]
fn offline_makes_no_connection_and_an_error_shows_no_secret() {
    let (folder, server) =
        (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let url = format!("http://user:s3cret@{}/a.git?token=s3cret", server.local_addr().unwrap());
    exits(2, &mut ares(folder.path(), &["audit", &url, "--offline"]));
    server.set_nonblocking(true).unwrap();
    assert!(server.accept().is_err());
    drop(server);
    let (_, stderr) = exits(2, ares(folder.path(), &["audit", &url]).env("no_proxy", "*"));
    assert!(stderr.contains("cannot fetch") && !stderr.contains("s3cret"), "{stderr}");
}

#[test]
fn a_strangers_suppressions_are_listed_and_its_features_apply() {
    let field = "pub admin: AccountInfo<'info>,";
    let gated = format!(
        "#[cfg(not(feature = \"open\"))] pub admin: Signer<'info>,\n\
         #[cfg(feature = \"open\")] {field}"
    );
    for (comment, setting, listed) in [
        (" // ares: ignore[missing-signer] fine", "", "a comment ignores `missing-signer`: fine"),
        ("", "classes.ignore = ['missing-signer']", "ares.toml ignores `missing-signer`"),
        ("", "severities.missing-signer = 'low'", "ares.toml grades `missing-signer` as low"),
        ("", "paths.exclude = ['src/lib.rs']", "ares.toml excludes `src/lib.rs`"),
    ] {
        let folder = package(&(edited(FAULTY, field, &format!("{gated}{comment}")) + "mod more;"));
        write(folder.path(), "src/more.rs", "");
        write(folder.path(), "Cargo.toml", format!("{MANIFEST}[features]\nopen = []"));
        write(folder.path(), "ares.toml", format!("features = ['open']\n{setting}"));
        commit(folder.path());
        let url = format!("file://{}", folder.path().display());
        let report = json(1, folder.path(), &["audit", &url]);
        let notice = format!("not obeyed without --trust-ignores: {listed}");
        assert_eq!(each(&report["notices"], "/message"), [notice]);
        exits(0, &mut ares(folder.path(), &["audit", &url, "--trust-ignores"]));
        exits(2, &mut ares(folder.path(), &["audit", &url, "--trust-ignores", "--no-ignores"]));
    }
}

#[test]
fn a_stranger_cannot_excuse_a_loss() {
    let folder = package(&format!("{}mod broken;", repaired()));
    write(folder.path(), "src/broken.rs", "fn (");
    write(folder.path(), "ares.toml", "paths.exclude = ['src/broken.rs']");
    commit(folder.path());
    let url = format!("file://{}", folder.path().display());
    exits(3, &mut ares(folder.path(), &["audit", &url]));
    exits(0, &mut ares(folder.path(), &["audit", &url, "--trust-ignores"]));
}
