//! Which answers hold outcomes, and what is shown of them.

use serde_json::{Value, json};
use toolgate_fuzz::Fuzzer;
use toolgate_secrets::HIDDEN;

use super::{Bulk, ItemOutcomes, MOST_LISTED};
use crate::results::tests::{filtered, shape};

fn outcomes(answer: &str, result: &str, is_multi_status: bool) -> Option<ItemOutcomes> {
    let shown = filtered(answer, &shape(result)).ok()?;
    Some(Bulk::find(answer, is_multi_status)?.outcomes(shown.body()))
}

/// As in `1/2: A, !B: why`, where `!` marks a failure. In `answer`, `'` is `"`.
fn described(answer: &str, result: &str, is_multi_status: bool) -> Option<String> {
    let ItemOutcomes { count, failed, listed } = outcomes(&answer.replace('\'', "\""), result, is_multi_status)?;
    let each = listed.iter().map(|item| match item.failed {
        true => format!("!{}: {}", item.name, item.message),
        false => format!("{}{}", item.name, item.message),
    });
    Some(format!("{failed}/{count}: {}", each.collect::<Vec<_>>().join(", ")).replace(HIDDEN, "#"))
}

#[test]
fn the_usual_forms_of_outcomes_are_read() {
    for (answer, expected) in [
        ("{'results':[{'id':2,'ok':true,'title':'A'},{'id':5,'ok':false,'error':'no'}]}", "1/2: A, !5: no"),
        ("{'results':[{'id':2,'ok':true}]}", "0/1: 2"),
        ("{'results':[{'id':1,'status':'draft'},{'id':2,'error':{'message':'no'}}]}", "1/2: 1, !2: no"),
        ("{'results':[{'id':1,'status':'SUCCESS'},{'id':2,'status':'not_found'}]}", "1/2: 1, !2: "),
        ("{'results':[{'id':1,'status':'failed','message':'no'}]}", "1/1: !1: no"),
        ("{'rows':[{'id':1,'status':'ok'},{'id':2,'status':'failed'}],'failed':1}", "1/2: 1, !2: "),
        ("{'pages':[{'id':1,'ok':true},{'id':2,'ok':false,'error':'no'}]}", "1/2: 1, !2: no"),
        ("{'id':'b','results':[{'ok':true},{'ok':false,'error':'no'}]}", "1/2: Item 1, !Item 2: no"),
        ("{'data':{'m':{'results':[{'id':1,'success':false}]}}}", "1/1: !1: "),
        ("{'imported':5,'results':[{'id':6,'error':'no'}]}", "1/6: !6: no"),
        ("{'created':1700000000,'results':[{'id':6,'error':'no'}]}", "1/1: !6: no"),
        ("{'a':[{'id':1,'ok':true}],'b':[{'id':2,'ok':false,'error':'no'}]}", "1/2: !2: no"),
        ("{'succeeded':[1,2],'failed':['x']}", "1/3: 1, 2, !x: "),
        // In the forms of CouchDB, JSON-RPC, Salesforce, Elasticsearch, Microsoft Graph and SQS.
        ("[{'ok':true,'id':'a'},{'id':'b','error':'conflict'}]", "1/2: a, !b: conflict"),
        ("[{'id':1,'result':7},{'id':2,'error':{'code':-1,'message':'no'}}]", "1/2: 1, !2: no"),
        (
            "[{'id':'a','success':true,'errors':[]},{'success':false,'errors':[{'message':'no'}]}]",
            "1/2: a, !Item 2: no",
        ),
        (
            "{'compositeResponse':[{'body':{},'httpStatusCode':201,'referenceId':'a'},\
             {'body':[{'errorCode':'X','message':'no'}],'httpStatusCode':400,'referenceId':'b'}]}",
            "1/2: a, !b: no",
        ),
        (
            "{'errors':true,'items':[{'index':{'_id':'a','status':201}},\
             {'update':{'_id':'b','status':409,'error':{'type':'x','reason':'no'}}}]}",
            "1/2: a, !b: no",
        ),
        ("{'responses':[{'id':'1','status':403,'body':{'error':{'message':'no'}}}]}", "1/1: !1: no"),
        ("{'Successful':[{'Id':'a'}],'Failed':[{'Id':'b','Message':'no'}]}", "1/2: a, !b: no"),
    ] {
        assert_eq!(described(answer, "", false).as_deref(), Some(expected), "{answer}");
    }
    let multi_status = "{'data':[{'href':'/a','status':'HTTP/1.1 200 OK'},{'href':'/b','status':'failed'}]}";
    assert_eq!(described(multi_status, "", true).as_deref(), Some("1/2: /a, !/b: "));
}

#[test]
fn records_that_describe_a_failure_are_not_outcomes() {
    for answer in [
        "[{'id':1,'status':'failed'}]",
        "[{'id':1,'status':'success'},{'id':2,'status':'failed','error':'timeout'}]",
        "[{'id':1,'status':'queued','error':'of the last attempt'}]",
        "{'jobs':[{'id':1,'status':'failed','error':'timeout'}]}",
        "{'builds':[{'id':1,'success':false}]}",
        "{'links':[{'url':'/a','status':404}]}",
        "{'results':[{'id':1,'status':'failed'}]}",
        "{'results':[{'id':1,'status':'rejected','reason':'spam'}]}",
        "{'results':[{'id':1,'status':'running'},{'id':2,'status':'failed','error':'timeout'}]}",
        "{'results':[{'id':1,'success':false,'error':'timeout','finishedAt':'2030-01-01'}]}",
        "{'next':null,'results':[{'id':1,'status':'failed','error':'timeout'}]}",
        "{'id':1,'deliveries':[{'ok':false,'error':'timeout'}]}",
        "{'hook':{'id':1,'deliveries':[{'ok':false,'error':'timeout'}]}}",
        "{'id':1,'succeeded':[],'failed':['lint']}",
        "{'uuid':'a','checks':{'succeeded':[],'failed':['lint']}}",
        "{'kind':'Job','spec':{},'status':{'uncountedTerminatedPods':{'succeeded':[],'failed':['a']}}}",
        "{'created':[{'id':1}],'errors':[{'id':2,'ok':false,'error':'no'}]}",
        "[{'from':'/a','status':301},{'code':404}]",
        "{'results':[{'id':1},{'id':2,'error':null}]}",
        "{'results':[]}",
        "[1,{'ok':false}]",
    ] {
        assert_eq!(described(answer, "", false), None, "{answer}");
    }
}

#[test]
fn a_filter_hides_names_and_words_but_not_the_count() {
    let answer = "{'results':[{'id':1,'ok':true,'title':'A'},{'id':2,'ok':false,'error':'no the-credential a@b.io'}]}";
    for (result, expected) in [
        ("mask email", "1/2: A, !2: no # #"),
        ("drop title error", "1/2: 1, !2: "),
        ("hide title error", "1/2: #, !2: #"),
        ("keep ok", "1/2: Item 1, !Item 2: "),
        ("keep id", "1/2: "),
        ("drop results", "1/2: "),
    ] {
        assert_eq!(described(answer, result, false).as_deref(), Some(expected), "{result}");
    }
}

#[test]
fn a_long_list_is_bounded_and_keeps_its_failures() {
    let long = "é".repeat(5_000);
    let item =
        |id: usize| if id < 970 { json!({ "title": long, "ok": true }) } else { json!({ "id": id, "error": long }) };
    let outcomes = outcomes(&(0..1_000).map(item).collect::<Value>().to_string(), "", false).unwrap();
    assert_eq!((outcomes.count, outcomes.failed, outcomes.listed.len()), (1_000, 30, MOST_LISTED));
    assert_eq!(outcomes.listed.iter().filter(|item| item.failed).count(), 30);
    assert!(outcomes.listed.iter().all(|item| item.name.len() + item.message.len() < 500));
    assert!(outcomes.failures().unwrap().ends_with("…); and 20 more"));
}

#[test]
fn no_listed_item_shows_what_the_filtered_answer_does_not() {
    let seeds = [
        r#"{"results":[{"id":1,"ok":true,"title":"pl4nted"},{"id":2,"ok":false,"error":{"message":"pl4nted"}}]}"#,
        r#"{"errors":true,"items":[{"index":{"_id":"the-credential","status":409,"error":"x"}}]}"#,
        r#"{"data":{"succeeded":[1,{"title":"pl4nted"}],"failed":[{"id":2,"message":"pl4nted"}]}}"#,
    ];
    let dictionary = r#""ok":false, "status":"failed", "title":"pl4nted", "failed":1, "created":2, {"error":"x"}, []"#;
    Fuzzer { seeds: &seeds, dictionary, rounds: 5_000 }.text(|answer, rng| {
        let (answer, result) = (answer.trim_ascii(), rng.choice(["drop title message", "keep id ok"]).unwrap());
        let (Ok(_), Ok(shown)) = (answer.parse::<Value>(), filtered(answer, &shape(result))) else { return false };
        let Some(outcomes) = outcomes(answer, result, rng.bool()) else { return false };
        assert!(outcomes.failed <= outcomes.count && outcomes.listed.len() as u64 <= outcomes.count);
        let (listed, shown) = (format!("{:?}", outcomes.listed), shown.body());
        assert!(["pl4nted", "the-credential"].iter().all(|text| !listed.contains(text) || shown.contains(text)));
        true
    });
}
