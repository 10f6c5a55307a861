//! `toolgate check`, which needs no server and no data folder.

use crate::harness::{Output, toolgate};

const VALID: &str = "workspace: acme
upstreams:
  cms: { url: 'https://cms.example.com', identity: { type: credential } }
tools:
  create_page:
    description: Create a draft page.
    effect: write
    input: { properties: { title: { type: string } } }
    request: { method: POST, path: /pages, body: { title: $title } }
";

async fn check(contents: impl AsRef<[u8]>) -> Output {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("acme.yaml");
    std::fs::write(&file, contents).unwrap();
    toolgate(&["check"]).args(&[file]).run().await
}

#[tokio::test]
async fn a_sound_manifest_passes_also_as_windows_saves_it() {
    for contents in [VALID.to_owned(), format!("\u{feff}{}", VALID.replace('\n', "\r\n"))] {
        let output = check(contents).await;
        assert_eq!(output.code, 0, "{output:?}");
    }
}

#[tokio::test]
async fn every_mistake_is_printed_with_its_file_line_and_fix() {
    let output = check(VALID.replace("write", "wirte").replace("$title", "$titel")).await;
    assert_eq!(output.code, 1, "{output:?}");
    for line in [
        "acme.yaml:7:13: tool `create_page`: `effect` cannot be `wirte`; did you mean `write`?\n",
        "acme.yaml:9:59: tool `create_page`: `$titel` is not an argument; did you mean `title`?\n",
    ] {
        assert!(output.stderr.contains(line), "{output:?}");
    }
}

#[tokio::test]
async fn a_file_that_cannot_be_read_as_text_is_named() {
    let missing = toolgate(&["check", "acme.yaml"]).run().await;
    let utf16 = check(format!("\u{feff}{VALID}").encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>()).await;
    assert!(missing.code == 1 && missing.stderr.contains("acme.yaml"), "{missing:?}");
    assert!(utf16.code == 1 && utf16.stderr.contains("acme.yaml") && utf16.stderr.contains("UTF-8"), "{utf16:?}");
}

#[tokio::test]
async fn an_address_in_place_of_an_openapi_document_is_to_be_downloaded_first() {
    let args = ["import", "openapi", "https://app.invalid/api.json", "--url", "https://app.invalid"];
    toolgate(&args).fails_with(&["download the document first"]).await;
}
