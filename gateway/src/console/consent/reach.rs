//! What a grant could and could not do, by domain, in a person's words.

use indexmap::IndexMap;
use maud::{Markup, html};
use tonic::Status;
use toolgate_domain::{Risk, Scope};
use toolgate_proto::{self as pb, Access};

use crate::console::{Console, Person, Tone, badge, notice, visible};

/// A list of more tools than this is folded by domain.
const MAX_UNFOLDED: usize = 24;

const LISTS: [(Access, &str, &str, &str); 4] = [
    (Access::Changes, "changes", "It can change at once", "Nobody is asked first."),
    (
        Access::ClientConfirms,
        "client-confirms",
        "It must preview first",
        "The client confirms the preview. It is told to ask you, but toolgate cannot check that it does.",
    ),
    (
        Access::PersonApproves,
        "person-approves",
        "It needs your approval",
        "Nothing runs until you approve it here in toolgate.",
    ),
    (Access::Reads, "reads", "It can read", "Whatever it reads may be sent to its model."),
];

pub struct GrantPreview {
    tools: Vec<GrantedTool>,
    read_only: bool,
    is_always_exposed: bool,
    shared_accounts: Vec<pb::SharedAccount>,
}

impl GrantPreview {
    pub async fn of(console: &Console, person: &Person, scope: Scope) -> Result<Self, Status> {
        let request = person.bearer.request(pb::PreviewGrantRequest { scope: pb::Scope::encode(scope) });
        console.gating.preview_grant(request).await?.into_inner().try_into()
    }
}

struct GrantedTool {
    name: String,
    title: String,
    domain: String,
    access: Access,
    risk: Risk,
    is_untrusted: bool,
    /// Whether untrusted text can make it wait for the person, which it otherwise would not.
    may_ask: bool,
}

/// Fails on a tool of an unknown access or risk. Leaving it off the page would understate what the person allows.
impl TryFrom<pb::PreviewGrantResponse> for GrantPreview {
    type Error = Status;

    fn try_from(preview: pb::PreviewGrantResponse) -> Result<Self, Status> {
        let pb::PreviewGrantResponse { tools, read_only, shared_accounts, is_always_exposed } = preview;
        let tools = tools.into_iter().map(|tool| {
            let pb::GrantedTool { name, title, domain, access, risk, is_untrusted, asks_when_exposed } = tool;
            match (Access::try_from(access), pb::Risk::decode(risk)) {
                (Ok(access), Ok(risk)) if access != Access::Unspecified => {
                    let always_asks = is_always_exposed && asks_when_exposed && risk == Risk::High;
                    let access = if always_asks { Access::PersonApproves } else { access };
                    let may_ask = asks_when_exposed && access != Access::PersonApproves;
                    Ok(GrantedTool { name, title, domain, access, risk, is_untrusted, may_ask })
                }
                _ => Err(Status::internal(format!("gating gave a tool the unknown access {access} or risk {risk}"))),
            }
        });
        Ok(Self { tools: tools.collect::<Result<_, _>>()?, read_only, is_always_exposed, shared_accounts })
    }
}

/// The risk in one line.
fn at_a_glance(preview: &GrantPreview, scope: Scope) -> Markup {
    if preview.read_only && scope > Scope::Read {
        return notice(
            Tone::Warn,
            html! {
                strong { "Read-only mode is on," }
                " so the tools that make changes are not listed. Once it ends, this client can use them, and you will \
                 not be asked again."
            },
        );
    }
    let count = |access| preview.tools.iter().filter(|tool| tool.access == access).count();
    let counts = [
        (count(Access::Changes), "at once"),
        (count(Access::ClientConfirms), "after a preview that it confirms itself"),
        (count(Access::PersonApproves), "after your approval"),
    ];
    let parts: Vec<_> =
        counts.iter().filter(|(tools, _)| *tools > 0).map(|(tools, when)| format!("{tools} {when}")).collect();
    match counts.iter().map(|(tools, _)| tools).sum::<usize>() {
        0 => notice(Tone::Plain, "None of the tools that it gets now can change anything."),
        all => notice(
            Tone::Warn,
            html! {
                strong { "It could make changes with " (all) @if all == 1 { " tool:" } @else { " tools:" } }
                " " (parts.join(", ")) "."
            },
        ),
    }
}

/// Says nothing to a person whom it does not concern.
fn untrusted_text(preview: &GrantPreview) -> Markup {
    let untrusted = preview.tools.iter().filter(|tool| tool.is_untrusted).count();
    let may_ask = preview.tools.iter().any(|tool| tool.may_ask);
    let words = html! {
        strong { "Text that outsiders write can steer an AI." }
        @if untrusted > 0 { " Such text can come from " (untrusted) " of the tools below." }
        @if may_ask {
            @if preview.is_always_exposed { " This workspace takes every client to have read some, so" }
            @else { " For a time after any of your clients has read some through toolgate," }
            " a tool marked “may ask” waits for your approval if its call is high risk, or sends to a place that is "
            "new or that anyone may read."
        }
    };
    html! { @if untrusted > 0 || may_ask { (notice(Tone::Plain, words)) } }
}

pub fn could(preview: &GrantPreview, scope: Scope) -> Markup {
    html! {
        (at_a_glance(preview, scope))
        @for pb::SharedAccount { upstream, because } in &preview.shared_accounts {
            (notice(Tone::Warn, html! {
                strong { (upstream) " will see a shared account, and not yours." }
                " There the client can do what that account can, and only toolgate’s log has your name. The reason \
                 given: " (visible(because))
            }))
        }
        (untrusted_text(preview))
        @for (access, id, heading, remark) in LISTS {
            @let tools: Vec<_> = preview.tools.iter().filter(|tool| tool.access == access).collect();
            @if !tools.is_empty() {
                section.reach id=(id) {
                    h2 { (heading) }
                    p.hint {
                        (remark)
                        @if tools.iter().any(|tool| tool.may_ask) {
                            " After untrusted text, those marked “may ask” can wait for your approval instead."
                        }
                    }
                    (by_domain(&tools))
                }
            }
        }
    }
}

pub fn limits(preview: &GrantPreview, scope: Scope) -> Markup {
    html! {
        section.reach {
            h2 { "It cannot" }
            ul {
                @match scope {
                    Scope::Read => li { "Change anything." },
                    Scope::Content => li {
                        "Use high-risk tools, such as those that publish or delete, or administrators’ tools."
                    },
                    Scope::Full => {},
                }
                li {
                    "Do what the app does not let you"
                    @if !preview.shared_accounts.is_empty() { " or the shared account" }
                    " do, or reach another workspace."
                }
                li { "Use tools that are switched off or kept for the in-app assistant." }
                li { "Approve anything in your place, or change toolgate’s users, tokens or switches." }
            }
            p.hint {
                "These lists can grow. Tools within this scope that are added or switched on later will be included, \
                 and you will not be asked again."
            }
        }
    }
}

fn by_domain(tools: &[&GrantedTool]) -> Markup {
    let mut domains = IndexMap::<_, Vec<_>>::new();
    for tool in tools {
        domains.entry(if tool.domain.is_empty() { "General" } else { &tool.domain }).or_default().push(tool);
    }
    let is_exempt = |tool: &GrantedTool| tool.access == Access::Changes && tool.risk == Risk::High;
    let titles = |tools: &[&&GrantedTool]| {
        html! {
            ul.titles {
                @for tool in tools {
                    li title=(tool.name) {
                        (visible(if tool.title.is_empty() { &tool.name } else { &tool.title }))
                        @if is_exempt(tool) { " " (badge(Tone::Warn, "high risk")) }
                        @if tool.may_ask { " " (badge(Tone::Plain, "may ask")) }
                    }
                }
            }
        }
    };
    html! {
        @if tools.len() <= MAX_UNFOLDED {
            (titles(&domains.into_values().flatten().collect::<Vec<_>>()))
        } @else {
            @for (domain, members) in &domains {
                details {
                    summary {
                        (visible(domain)) " "
                        span.hint { (members.len()) @if members.len() == 1 { " tool" } @else { " tools" } }
                        @if members.iter().any(|tool| is_exempt(tool)) { " " (badge(Tone::Warn, "includes high risk")) }
                    }
                    (titles(members))
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tool_that_no_list_would_show_fails_the_page() {
        let (changes, high) = (Access::Changes.into(), pb::Risk::High.into());
        for (access, risk, is_shown) in
            [(changes, high, true), (0, high, false), (99, high, false), (changes, 99, false)]
        {
            let tools = vec![pb::GrantedTool { access, risk, ..Default::default() }];
            let preview = GrantPreview::try_from(pb::PreviewGrantResponse { tools, ..Default::default() });
            assert_eq!(preview.is_ok(), is_shown, "access {access}, risk {risk}");
        }
    }
}
