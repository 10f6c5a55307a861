//! Tools and queries in other languages than English.

use toolgate_search::Effect::{Change, Delete, Read};

use crate::{Row, assert_first};

const TOOLS: &[Row] = &[
    ("delete_page", Delete, "Seite löschen"),
    ("publish_page", Change, "Veröffentlicht eine Seite"),
    ("page", Read, "Seite lesen"),
    ("bills", Read, "Kundenrechnungen auflisten"),
    ("evenement", Change, "Créer un événement"),
    ("zakaz", Read, "Показывает страницу заказа"),
    ("kiji", Change, "記事を公開する"),
    ("shanchu", Delete, "删除订单"),
    ("chakan", Read, "查看订单"),
    ("gesimul", Read, "게시물을 읽습니다"),
];

#[test]
fn their_words_are_found_with_other_endings_accents_and_neighbours() {
    assert_first(
        TOOLS,
        &[
            ("Seiten veröffentlichen", "publish_page"),
            ("Rechnungen", "bills"),
            ("creer", "evenement"),
            ("СТРАНИЦЫ", "zakaz"),
            ("заказы", "zakaz"),
            ("公開", "kiji"),
            ("この記事を公開してください", "kiji"),
            ("게시물", "gesimul"),
        ],
    );
}

#[test]
fn their_own_verb_asks_for_a_destructive_tool() {
    let cases = [("Seite", "page"), ("Seite löschen", "delete_page"), ("订单", "chakan"), ("删除这个订单", "shanchu")];
    assert_first(TOOLS, &cases);
}
