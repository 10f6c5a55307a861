//! What a tool's `result` makes of an answer.

use http::HeaderMap;
use serde_json::json;
use toolgate_manifest::{FieldFilter, ResultShape};
use toolgate_secrets::HIDDEN;

use super::{
    Filter, Output,
    body::{self, Body},
    excerpt::excerpt,
    filter::Withheld,
};

/// From words such as `keep id total reveal token`.
pub(super) fn shape(words: &str) -> ResultShape {
    let keys = ["keep", "drop", "hide", "reveal", "mask"];
    let after = |key| -> Vec<String> {
        let rest = words.split(' ').skip_while(|word| *word != key).skip(1);
        rest.take_while(|word| !keys.contains(word)).map(String::from).collect()
    };
    let filter = |key, kind: fn(Vec<String>) -> FieldFilter| words.starts_with(key).then(|| kind(after(key)));
    ResultShape {
        fields: filter("keep", FieldFilter::Keep).or(filter("drop", FieldFilter::Drop)),
        hide: after("hide"),
        reveal: after("reveal"),
        mask: serde_json::from_value(json!(after("mask"))).unwrap(),
        ..ResultShape::default()
    }
}

fn body(answer: &str) -> Body {
    body::read(&HeaderMap::from_iter([(http::header::CONTENT_LENGTH, 1.into())]), answer.into()).unwrap().0
}

pub(super) fn filtered(answer: &str, shape: &ResultShape) -> Result<Output, Withheld> {
    let filter = Filter::new(shape, Some("the-credential"));
    match body(answer) {
        Body::Json(json) => filter.json(json),
        Body::Text(text) => filter.text(text),
        Body::Empty | Body::Binary(_) => Err(Withheld),
    }
}

/// Each case is the result's keys, the answer, what is shown, and whether there is a note. `'` is `"`, and `#` hidden.
fn check(cases: &[(&str, &str, &str, bool)]) {
    for (words, answer, expected, has_note) in cases {
        let output = filtered(&answer.replace('\'', "\""), &shape(words)).unwrap();
        let shown = output.body().replace(HIDDEN, "#").replace('"', "'");
        assert_eq!((shown.as_str(), !output.notes.is_empty()), (*expected, *has_note), "{words}: {answer}");
    }
}

#[test]
fn json_is_recognised_and_its_records_counted() {
    for (answer, text, count) in [
        ("\u{feff}[1, {}, []]\r\n", "[1, {}, []]", Some(3)),
        (r#"{"total":9,"items":[1,2]}"#, r#"{"total":9,"items":[1,2]}"#, Some(2)),
        (r#"{"id":1,"tags":[]}"#, r#"{"id":1,"tags":[]}"#, None),
        (r#"{"a":[],"b":[]}"#, r#"{"a":[],"b":[]}"#, None),
        ("18446744073709551617", "18446744073709551617", None),
    ] {
        assert_eq!(filtered(answer, &shape("")), Ok(Output::json(text.into(), count)));
    }
    for text in ["plain words\n", "{\"a\":1} and more", "[1,"] {
        assert_eq!(filtered(text, &shape("")), Ok(Output::text(text.into())));
    }
}

#[test]
fn drop_reaches_any_depth_in_any_case() {
    let page = "{'items':[{'id':1,'pay':'s'}],'total':1}";
    check(&[
        ("drop pay", page, "{'items':[{'id':1}],'total':1}", false),
        ("drop items.id pay", page, "{'items':[{}],'total':1}", false),
        ("drop items", page, "{'total':1}", false),
        ("drop pay", "{ 'data': { 'PAY': 1, 'n': 1.10, '\\u0070ay': 2 } }", "{'data':{'n':1.10}}", false),
        ("drop lön", "{'7':{'LÖN':1},'8':[[{'lön':[2]}]]}", "{'7':{},'8':[[{}]]}", false),
        ("drop by.*.pay", "{'by':{'7':{'pay':1}},'pay':2}", "{'by':{'7':{}},'pay':2}", false),
        ("drop by.*.pay", "{'by':[{'pay':1}]}", "{'by':[{}]}", false),
        ("drop user.mail", "{'data':{'user':{'mail':1},'mail':2}}", "{'data':{'user':{},'mail':2}}", false),
        ("drop pay", r"{'row':'{\'pay\': 1, \'n\': 2}'}", r"{'row':'{ \'n\': 2}'}", false),
        ("drop pay", "{'columns':['id','pay'],'rows':[[1,9]]}", "{'columns':['id','pay'],'rows':[[1,'#']]}", true),
        ("drop pay", "[{'name':'pay','value':9}]", "[{'name':'pay','value':'#'}]", true),
        ("drop pay", r"['now {\'pay\':9,\'n\':1} {\'a']", r"['now {\'n\':1} {\'a']", false),
        ("drop pay", "{'pay':9,'n':1}\n{'n':2}\n", "{'n':1}\n{'n':2}\n", false),
        ("drop pay", "id;Pay\r\n1;'9;9'\r\n", "id;Pay\n1;#\n", true),
    ]);
}

#[test]
fn keep_passes_nothing_that_it_does_not_name() {
    let record = "[{'id':9007199254740993,'user':{'login':'a[','mail':'m'},'tags':[{'n':1,'x':2}],'a.b':1.10}]";
    let page = "{'items':[{'id':1,'pay':'s'}],'total':1}";
    check(&[
        ("keep id a.b", record, "[{'id':9007199254740993,'a.b':1.10}]", false),
        ("keep user.login tags.n", record, "[{'user':{'login':'a['},'tags':[{'n':1}]}]", false),
        ("keep id", page, "{'items':[{'id':1}]}", false),
        ("keep id total", page, "{'items':[{'id':1}],'total':1}", false),
        ("keep items.id pay", page, "{'items':[{'id':1}]}", false),
        ("keep id", "{'items':[],'total':0}", "{'items':[]}", false),
        ("keep id", "{'keys':[{'id':2}],'id':1}", "{'id':1}", false),
        ("keep name", "{'name':'n','mails':['m'],'keys':[{'key':1}]}", "{'name':'n'}", false),
        ("keep *.id", "{'7':{'id':7,'pay':1}}", "{'7':{'id':7}}", false),
        ("keep user.login", "{'user':null}", "{'user':null}", false),
        ("keep id", "{'id':1,'pay':9}\n{'id':2}", "{'id':1}\n{'id':2}", false),
        ("keep id", "[[1,'editor','x']]", "[]", true),
        ("keep id", "['x',{'id':1},5]", "[{'id':1}]", true),
        ("keep id user.login", r"{'user':'{\'mail\':1}','id':1}", "{'id':1}", true),
        ("keep id", "{'data':{'id':1}}", "{}", true),
    ]);
}

#[test]
fn an_answer_that_cannot_be_filtered_is_withheld() {
    for (words, answer) in [
        ("drop pay", r#"Warning: deprecated {"pay":1}"#),
        ("keep id", r#""{\"id\":1,\"pay\":2}""#),
        ("hide key", "<Key>k</Key>"),
    ] {
        assert_eq!(filtered(answer, &shape(words)), Err(Withheld), "{answer}");
    }
    let deep = filtered(&format!(r#"{}{{"pay":1}}{}"#, "[".repeat(9_000), "]".repeat(9_000)), &shape("")).unwrap();
    assert!(!deep.body().contains("pay") && deep.notes[0].contains("nested more than 100 deep"));
}

#[test]
fn secrets_are_hidden_and_the_rest_stays_as_written() {
    let harmless = "{ 'token': null, 'has_password': true, 'password': '', 'max_tokens': 4096, 'secret': 0, \
        'next_page_token': 'eyJhbGciOiJub25lIn0.e30.c2ln', 'paging': {'token': 't'}, 'key': 'PROJ-1', \
        'errors': {'password': ['is too short']}, 'set': {'name': 'max_tokens', 'value': '4096'}, 'secrets': 'write', \
        'authorization': {'currency': 'usd'}, '/oauth/token': {'post': {'operationId': 'a', 'tags': ['b']}}, \
        'forgot_password': 'Forgot your password?', 'required': ['password', 'email'], 'args': ['--token', '--all'] }";
    check(&[
        ("", harmless, harmless, false),
        ("", "{ 'apiKey': 'k', 'pin': 1234, 'n': 1.10 }", "{ 'apiKey': '#', 'pin': '#', 'n': 1.10 }", true),
        ("", r"{'seen':'Bearer the-\u0063redential'}", "{'seen':'Bearer #'}", true),
        ("", "{'before':{'token':'t'},'page':{'token':'t'}}", "{'before':{'token':'#'},'page':{'token':'#'}}", true),
        ("", "id,password\n1,'a,b'\n2,\n", "id,password\n1,#\n2,\n", true),
        ("", "[['id','password'],[1,'p']]", "[['id','password'],[1,'#']]", true),
        ("", "[['X-Api-Key','k'],['Accept','a']]", "[['X-Api-Key','#'],['Accept','a']]", true),
        ("", "['--password','p','--user','u']", "['--password','#','--user','u']", true),
        ("", "{'field':'password','old_value':'p'}", "{'field':'password','old_value':'#'}", true),
        ("", "{'loc':['body','password'],'input':'p'}", "{'loc':['body','password'],'input':'#'}", true),
        ("", "at 9 {'value':'v','id':'smtp_password'}", "at 9 {'value':'#','id':'smtp_password'}", true),
        ("mask email", "{'a@b.io':1,'c@d.io':2}", "{'#':1,'# 2':2}", true),
        ("", "{'the-credential':1}", "{'#':1}", true),
        (
            "",
            "{'secrets':[{'name':'A','n':2,'body':'b'},'c']}",
            "{'secrets':[{'name':'A','n':2,'body':'#'},'#']}",
            true,
        ),
        ("", "[{'value':'v','name':'DB_PASSWORD'}]", "[{'value':'#','name':'DB_PASSWORD'}]", true),
        ("", "[{'name':'DB_HOST','value':'v'}]", "[{'name':'DB_HOST','value':'v'}]", false),
        ("", r"['{\'token\':\'t\'}']", r"['{\'token\':\'#\'}']", true),
        ("", "{'rows':[[1,'k']],'columns':['id','api_key']}", "{'rows':[[1,'#']],'columns':['id','api_key']}", true),
        ("", "a=1&client_secret=s", "a=1&client_secret=#", true),
        ("hide key", "{'a':{'Key':{'k':1}},'key':null}", "{'a':{'Key':'#'},'key':null}", true),
        ("keep token", "{'token':'t'}", "{'token':'#'}", true),
        ("reveal token", "{'token':'t','a':{'token':'u'}}", "{'token':'t','a':{'token':'#'}}", true),
        ("reveal token", "{'items':[{'token':'t'}]}", "{'items':[{'token':'t'}]}", false),
        ("reveal *", "{'token':'t the-credential'}", "{'token':'t #'}", true),
        ("reveal *", "token=abc", "token=abc", false),
        ("mask email phone", "{'a@b.io':'to c@d.io','phone':2025550143}", "{'#':'to #','phone':'#'}", true),
    ]);
}

#[test]
fn an_error_gives_the_apps_message_and_passes_the_same_filters() {
    let soap = "<?xml version='1.0'?><s:Envelope xmlns:s='u'><s:Body><s:Fault><faultstring>A &amp; <![CDATA[B]]>\
        </faultstring><pay>1</pay></s:Fault></s:Body></s:Envelope>";
    let long = format!("{{'trace':'{}','error':{{'message':'denied'}}}}", "x".repeat(600));
    for (words, answer, expected) in [
        ("keep id", "{'id':1,'password_hash':'h','reason':'ill'}", "{'id':1}…"),
        ("keep id", "{'errors':{'email':['is taken'],'pay':['2']}}", "{'errors':{'email':['is taken']}}…"),
        ("keep id", "{'detail':[{'loc':['body','a'],'msg':'no'}]}", "{'detail':[{'loc':['body','a'],'msg':'no'}]}"),
        ("keep id", "{'message':'row contains (1, 9).'}", "{'message':'row contains #'}…"),
        ("keep id", "{'error':{'message':'taken','row':{'pay':2}}}", "{'error':{'message':'taken'}}…"),
        ("keep id", r"{'message':'taken by {\'pay\':2}'}", "{'message':'taken by #'}…"),
        ("keep id", "taken by pay=2", "taken by pay #…"),
        ("drop pay", "{ 'errors': [{ 'pay': 2, 'field': 'x' }] }", "{'errors':[{'field':'x'}]}"),
        ("drop pay", "Warning {'pay':2}", "Warning #…"),
        ("", "{'password':['is too short'],'token':'t'}", "{'password':['is too short'],'token':'#'}…"),
        ("", "no: the-credential", "no: #…"),
        ("", soap, "A & B"),
        ("", "<r><why>busy</why><password>p</password></r>", "busy"),
        ("drop pay", "<r><why>busy</why><pay>1</pay></r>", ""),
        ("", "<response><error message='no such row'/></response>", "no such row"),
        ("", "<!DOCTYPE html><title>Bad Gateway</title><p>long page", "Bad Gateway"),
        ("", &long, "{'error':{'message':'denied'}}…"),
    ] {
        let shown = excerpt(&body(&answer.replace('\'', "\"")), &Filter::new(&shape(words), Some("the-credential")));
        let shown = shown.replace(HIDDEN, "#").replace(" (toolgate has hidden part of this message)", "…");
        assert_eq!(shown.replace('"', "'"), expected, "{words}: {answer}");
    }
}
