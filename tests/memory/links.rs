//! Following the links of a page such as solsec.

#![cfg(feature = "documents")]

use super::http::{Reply, Request, Server};
use super::ingest::{commit, pdf};
use super::*;

fn path_of(request: &Request) -> &str {
    request.head.split(' ').nth(1).unwrap()
}

fn reply(status: u16, header: &str, body: &str) -> Reply {
    Reply::Http { status, headers: format!("{header}\r\n"), body: body.to_owned() }
}

fn site(elsewhere: String) -> Server {
    let story =
        "The attacker forged an echidna account, and minted without collateral. ".repeat(10);
    let page = format!(
        "<html><title>Post mortem</title><body><nav><a href='/more'>Platypus menu</a></nav>\
        <script>platypus()</script><article><p>{story}</p><a href='/deeper'>more</a></article></body></html>"
    );
    Server::start(move |request| match path_of(request) {
        "/robots.txt" => reply(200, "content-type: text/plain", "User-agent: *\nDisallow: /closed"),
        "/post" => reply(200, "content-type: text/html; charset=utf-8", &page),
        "/moved" => reply(302, "location: /audit", ""),
        "/audit" => {
            reply(200, "content-type: application/pdf", &pdf("The bilby drains the reserve"))
        }
        "/away" => reply(302, &format!("location: {elsewhere}/inner"), ""),
        _ => reply(404, "content-type: text/html", "Not here"),
    })
}

fn solsec(desk: &Desk, site: &Server, paths: &[&str]) -> Command {
    let links: String =
        paths.iter().map(|path| format!("- [A title]({}{path})\n", site.url)).collect();
    desk.write(
        "list/README.md",
        format!("# Resources\n\n{links}\n![]({}/logo.png) [top](#top)", site.url),
    );
    commit(&desk.path().join("list"));
    let mut command = desk.ares(&["ingest", "solsec"]);
    command.env("SOLSEC_REPO_URL", format!("file://{}/list", desk.path().display()));
    command
}

#[test]
fn the_linked_pages_are_stored_and_those_that_failed_are_listed() {
    let (desk, inner) =
        (Desk::new(), Server::start(|_| reply(200, "content-type: text/plain", "secret")));
    let site = site(inner.url.clone());
    let mut command =
        solsec(&desk, &site, &["/post", "/post#part", "/moved", "/closed", "/gone", "/away"]);
    let result = json_of(0, command.args(["--allow-host", site.url.trim_start_matches("http://")]));

    assert_eq!(result["added"], 3);
    let failures = [("/away", "--allow-host"), ("/closed", "robots.txt"), ("/gone", "404")];
    assert_eq!(list(&result["failed"]).len(), failures.len());
    for (failure, (path, cause)) in list(&result["failed"]).iter().zip(failures) {
        assert_has(&failure["source"], path);
        assert_has(&failure["cause"], cause);
    }
    let mut asked: Vec<_> =
        site.requests().iter().map(|request| path_of(request).to_owned()).collect();
    assert_eq!(asked.remove(0), "/robots.txt");
    asked.sort();
    assert_eq!(asked, ["/audit", "/away", "/gone", "/moved", "/post"]);
    assert!(inner.requests().is_empty());

    let hit = &desk.json(0, &["recall", "echidna"])["results"][0];
    assert_eq!([&hit["title"], &hit["source"]], ["Post mortem", &format!("{}/post", site.url)]);
    assert_eq!((desk.recalled("bilby").len(), desk.recalled("platypus").len()), (1, 0));
}

#[test]
fn a_link_reaches_no_private_address_unasked_and_that_is_no_clean_run() {
    let (desk, site) = (Desk::new(), site(String::new()));
    let (stdout, _) = exits(3, &mut solsec(&desk, &site, &["/post"]));
    assert_has(stdout, "/post: it is a private or loopback address");
    assert!(site.requests().is_empty());
}

#[test]
fn the_url_of_a_page_is_fetched_without_its_login() {
    let (desk, site) = (Desk::new(), site(String::new()));
    let result =
        desk.json(0, &["ingest", &format!("{}/post", site.url.replace("//", "//me:hunter2@"))]);
    assert_eq!(result["source"], format!("{}/post", site.url));
    assert!(!desk.json(0, &["recall", "echidna"]).to_string().contains("hunter2"));
}

#[test]
fn pages_differ_by_their_query_and_a_page_may_link_relatively() {
    let desk = Desk::new();
    let site = Server::start(|request| {
        reply(
            200,
            "content-type: text/markdown",
            &format!("Quokka {} [next](b.md) [up](#top)", path_of(request).len()),
        )
    });
    let added = |page: &str, options: &[&str]| {
        desk.json(0, &[&["ingest", &format!("{}/{page}", site.url)], options].concat())["added"]
            .clone()
    };
    assert_eq!(
        [added("a.md?p=1", &[]), added("a.md?p=hunter2", &[]), added("a.md?p=1#end", &[])],
        [1, 1, 0]
    );
    assert_eq!(added("a.md?p=1", &["--follow-links"]), 1);
    assert!(!desk.json(0, &["recall", "quokka"]).to_string().contains("hunter2"));
}
