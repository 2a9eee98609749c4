//! `ares ingest` of folders, files and repositories.

use super::*;

const NOTE: &str =
    "# Escrows\n\n## Refunds\n\nA quokka may cancel twice.\n\n## Fees\n\nThe wombat rounds down.\n";

fn counts(result: &Value) -> [u64; 4] {
    ["added", "changed", "unchanged", "removed"].map(|name| result[name].as_u64().unwrap())
}

pub(super) fn commit(folder: &Path) {
    let author =
        ["-c", "user.name=Test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"];
    for arguments in
        [&["init", "--quiet"][..], &["add", "."], &["commit", "--quiet", "--message=Add"]]
    {
        exits(0, Command::new("git").current_dir(folder).args(author).args(arguments));
    }
}

/// One page that shows the text.
pub(super) fn pdf(text: &str) -> String {
    let stream = format!("BT /F1 12 Tf 72 720 Td ({text}) Tj ET");
    let objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "<< /Type /Pages /Kids [3 0 R] /Count 1 >>",
        "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] /Contents 4 0 R /Resources << /Font << /F1 5 0 R >> >> >>",
        &format!("<< /Length {} >>\nstream\n{stream}\nendstream", stream.len()),
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ];
    let (mut body, mut table) =
        ("%PDF-1.4\n".to_owned(), "xref\n0 6\n0000000000 65535 f \n".to_owned());
    for (object, number) in objects.iter().zip(1..) {
        table += &format!("{:010} 00000 n \n", body.len());
        body += &format!("{number} 0 obj\n{object}\nendobj\n");
    }
    format!("{body}{table}trailer\n<< /Size 6 /Root 1 0 R >>\nstartxref\n{}\n%%EOF\n", body.len())
}

#[test]
fn a_second_ingest_adds_nothing_and_a_change_replaces_the_old_chunks() {
    let desk = Desk::new();
    desk.write("notes/escrow.md", NOTE);
    desk.write("notes/deep/oracle.txt", "A numbat reads stale prices.");
    assert_eq!(counts(&desk.json(0, &["ingest", "notes"])), [2, 0, 0, 0]);
    assert_eq!(counts(&desk.json(0, &["ingest", "./notes/"])), [0, 0, 2, 0]);
    assert_eq!(counts(&desk.json(0, &["ingest", "notes/escrow.md"])), [0, 0, 1, 0]);
    assert_eq!(desk.recalled("quokka"), ["A quokka may cancel twice."]);

    desk.write("notes/escrow.md", "# Escrows\n\nA quokka may cancel once.");
    std::fs::remove_file(desk.path().join("notes/deep/oracle.txt")).unwrap();
    assert_eq!(counts(&desk.json(0, &["ingest", "notes"])), [0, 1, 0, 1]);
    assert_eq!(desk.recalled("quokka wombat numbat"), ["A quokka may cancel once."]);

    std::fs::remove_dir_all(desk.path().join("notes")).unwrap();
    assert_eq!(counts(&desk.json(0, &["ingest", "notes", "--forget"])), [0, 0, 0, 1]);
    assert!(desk.recalled("quokka").is_empty());
}

#[test]
fn a_file_saved_on_windows_is_the_same_document() {
    let desk = Desk::new();
    desk.write("notes/ESCROW.MD", NOTE);
    desk.json(0, &["ingest", "notes"]);
    let windows = format!("\u{feff}{}", NOTE.replace('\n', "\r\n"));
    for bytes in
        [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()]
    {
        desk.write("notes/ESCROW.MD", bytes);
        assert_eq!(counts(&desk.json(0, &["ingest", "notes"])), [0, 0, 1, 0]);
    }
}

#[test]
fn a_passage_keeps_its_headings_its_source_and_the_nearest_licence() {
    let desk = Desk::new();
    desk.write("repo/LICENSE", "\n  MIT License\n\nPermission is granted.");
    desk.write("repo/docs/escrow.md", NOTE);
    desk.write("repo/other/COPYING.txt", "CC0 1.0 Universal");
    desk.write("repo/other/README.md", "---\ntitle: 'Prices'\n---\nA numbat reads stale prices.");
    commit(&desk.path().join("repo"));
    let url = format!("file://{}/repo", desk.path().display());
    assert_eq!(counts(&desk.json(0, &["ingest", &url])), [2, 0, 0, 0]);
    let shown = |word| {
        ["heading", "source", "licence"]
            .map(|name| desk.json(0, &["recall", word])["results"][0][name].clone())
    };
    assert_eq!(
        shown("wombat"),
        ["Escrows > Fees", &format!("{url}#docs/escrow.md"), "MIT License"]
    );
    assert_eq!(shown("numbat"), ["Prices", &format!("{url}#other/README.md"), "CC0 1.0 Universal"]);
    desk.json(0, &["ingest", &url, "--licence", "Ours"]);
    assert_eq!(shown("wombat")[2], "Ours");
}

#[cfg(feature = "documents")]
#[test]
fn a_pdf_is_read_and_one_that_breaks_is_listed_and_keeps_its_chunks() {
    let desk = Desk::new();
    desk.write("notes/report.pdf", pdf("The bilby drains the reserve"));
    desk.write("notes/escrow.md", NOTE);
    desk.json(0, &["ingest", "notes"]);
    desk.write("notes/report.pdf", "%PDF-1.4 cut off");
    desk.write("notes/scan.pdf", pdf(""));
    desk.write("notes/latin.md", b"caf\xe9");
    let failed = &desk.json(3, &["ingest", "notes"])["failed"];
    for (failure, cause) in
        list(failed).iter().zip(["save it as UTF-8", "no readable PDF", "no text"])
    {
        assert_has(failure, cause);
    }
    assert_eq!(list(failed).len(), 3);
    assert_eq!(desk.recalled("bilby"), ["The bilby drains the reserve"]);
    assert_has(exits(2, &mut desk.ares(&["ingest", "notes/report.pdf"])).1, "report.pdf");
}

#[cfg(unix)]
#[test]
fn no_link_leads_an_ingest_out_of_its_folder() {
    let desk = Desk::new();
    desk.write("private/secret.md", "The dingo's password");
    desk.write("notes/escrow.md", NOTE);
    for (to, link) in [
        ("private/secret.md", "notes/a.md"),
        ("private", "notes/b"),
        ("private/secret.md", "notes/LICENSE"),
    ] {
        std::os::unix::fs::symlink(desk.path().join(to), desk.path().join(link)).unwrap();
    }
    commit(&desk.path().join("notes"));
    for source in ["notes".to_owned(), format!("file://{}/notes", desk.path().display())] {
        assert_eq!(counts(&desk.json(0, &["ingest", &source])), [1, 0, 0, 0]);
    }
    assert!(!desk.json(0, &["recall", "quokka password"]).to_string().contains("dingo"));
}

#[test]
fn wrong_input_says_what_to_do() {
    let desk = Desk::new();
    desk.add_program("program", FAULTY);
    for (arguments, advice) in [
        (&["ingest", "nowhere"][..], "give solsec, a folder"),
        (&["ingest", "program"], "holds no Markdown"),
        (&["ingest", "program", "--forget"], "nothing was ingested"),
        (&["ingest", "solsec", "--offline"], "--offline forbids"),
        (&["recall", " "], "give some words"),
        (&["runs", "abc"], "`ares runs` lists"),
    ] {
        assert_has(exits(2, &mut desk.ares(arguments)).1, advice);
    }
}

#[test]
fn a_folder_inside_an_ingested_one_can_be_renewed_and_forgotten() {
    let desk = Desk::new();
    for file in ["notes/a.md", "notes/sub/b.md", "notes/sub/c.md", "notes/.own/d.md", "notes2/e.md"]
    {
        desk.write(file, NOTE);
    }
    for folder in ["notes2", "notes/.own", "notes"] {
        assert_eq!(desk.json(0, &["ingest", folder])["removed"], 0);
    }
    std::fs::remove_file(desk.path().join("notes/sub/b.md")).unwrap();
    assert_eq!(counts(&desk.json(0, &["ingest", "notes/sub"])), [0, 0, 1, 1]);
    assert_eq!(counts(&desk.json(0, &["ingest", "notes/sub", "--forget"])), [0, 0, 0, 1]);
    assert_eq!(desk.recalled("quokka").len(), 3);
}

#[test]
fn no_word_is_lost_from_a_checklist_or_from_one_long_section() {
    let desk = Desk::new();
    desk.write("notes/list.md", "# Checks\n## Verify the quokka\n## Verify the wombat");
    desk.write("notes/long.txt", format!("{0} numbat {0} bilby", "é word\n\n".repeat(5_000)));
    desk.json(0, &["ingest", "notes"]);
    assert_eq!(
        ["quokka", "wombat", "numbat", "bilby"].map(|word| desk.recalled(word).len()),
        [1; 4]
    );
}

#[cfg(feature = "documents")]
#[test]
fn a_saved_page_keeps_its_letters_and_its_code() {
    let desk = Desk::new();
    let page = b"<meta charset=windows-1252><title>T</title><article><p>A na\xefve over&#xfb02;ow of a*b.</p><pre>x \\. y</pre></article>";
    desk.write("page.html", page);
    desk.json(0, &["ingest", "page.html"]);
    let text = desk.recalled("naïve overflow").concat();
    assert!(text.contains("A naïve overflow of a*b.") && text.contains(r"x \. y"), "{text}");
}
