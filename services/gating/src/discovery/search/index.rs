//! The words of a workspace's tools, and how well each tool matches a query.

use std::collections::HashMap;

use heck::ToSnakeCase;

const MOST_QUERY_WORDS: usize = 12;
const MOST_WORDS_OF_A_TEXT: usize = 200;
const FILLERS: [&str; 16] =
    ["a", "an", "the", "of", "to", "in", "on", "for", "and", "or", "by", "with", "from", "my", "all", "is"];
/// Words that apps use for the same operation.
const SYNONYMS: [&[&str]; 5] = [
    &["get", "read", "show", "fetch", "retrieve"],
    &["create", "add", "new"],
    &["update", "edit", "patch", "change", "modify"],
    &["delete", "remove"],
    &["search", "find"],
];

pub(super) struct Texts<'a> {
    pub name: &'a str,
    pub title: &'a str,
    pub domain: &'a str,
    pub description: &'a str,
}

pub(super) struct Index {
    /// For each word, the tools that have it, with the weight of the best field that it is in.
    postings: HashMap<String, Vec<(usize, f64)>>,
    /// For each tool, the number of words in its name and its description.
    lengths: Vec<f64>,
}

impl Index {
    pub(super) fn new<'a>(tools: impl Iterator<Item = Texts<'a>>) -> Self {
        let (mut postings, mut lengths) = (HashMap::<String, Vec<(usize, f64)>>::new(), Vec::new());
        for (tool, Texts { name, title, domain, description }) in tools.enumerate() {
            for (weight, text) in [(3.0, name), (2.5, title), (2.0, description), (1.5, domain)] {
                for word in words(text) {
                    let having = postings.entry(word).or_default();
                    if having.last().is_none_or(|(last, _)| *last != tool) {
                        having.push((tool, weight));
                    }
                }
            }
            lengths.push((words(name).count() + description.split_whitespace().take(20).count()) as f64);
        }
        Self { postings, lengths }
    }

    /// The indexes of the tools that match, best first. Only those that are `visible` count, also towards how rare a
    /// word is, so that the order tells nothing of the others. An empty query matches all.
    pub(super) fn rank(&self, query: &str, visible: &[bool]) -> Vec<usize> {
        let is_visible = |tool: &usize| visible.get(*tool) == Some(&true);
        let all = (0..self.lengths.len()).filter(is_visible);
        let (asked, count) = (words(query).take(MOST_QUERY_WORDS).collect::<Vec<_>>(), all.clone().count() as f64);
        if asked.is_empty() {
            return all.collect();
        }
        let mut scores = HashMap::<usize, f64>::new();
        for asked in asked {
            let mut best = HashMap::<usize, f64>::new();
            let synonyms = SYNONYMS.into_iter().find(|group| group.contains(&asked.as_str())).unwrap_or_default();
            for (word, having) in &self.postings {
                let Some(likeness) = likeness(&asked, synonyms, word) else { continue };
                for (tool, weight) in having.iter().filter(|(tool, _)| is_visible(tool)) {
                    let best = best.entry(*tool).or_default();
                    *best = best.max(weight * likeness);
                }
            }
            let rarity = (count / best.len() as f64).ln_1p();
            for (tool, weight) in best {
                *scores.entry(tool).or_default() += weight * rarity;
            }
        }
        // Of two tools that match alike, the one with the shorter name and description ranks higher.
        let tempered = |(tool, score): (usize, f64)| Some((tool, score / (self.lengths.get(tool)? + 20.0)));
        let mut ranked: Vec<_> = scores.into_iter().filter_map(tempered).collect();
        ranked.sort_by(|(one, its), (other, others)| others.total_cmp(its).then(one.cmp(other)));
        ranked.into_iter().map(|(tool, _)| tool).collect()
    }
}

fn likeness(asked: &str, synonyms: &[&str], word: &str) -> Option<f64> {
    if matches!(word.strip_prefix(asked), Some("" | "d" | "ed")) {
        Some(1.0)
    } else if synonyms.contains(&word) {
        Some(0.8)
    } else if (asked.len() >= 3 && word.starts_with(asked)) || (word.len() >= 4 && asked.starts_with(word)) {
        Some(0.7)
    } else {
        // A substring matches too, for compounds and for scripts that put no space between words.
        (asked.len() >= 4 && word.contains(asked)).then_some(0.4)
    }
}

/// In lower case and singular, with `camelCase` and `snake_case` taken apart.
fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = |run: &str| run.to_snake_case().split('_').filter_map(stem).collect::<Vec<_>>();
    text.split(|c: char| !c.is_alphanumeric()).flat_map(parts).take(MOST_WORDS_OF_A_TEXT)
}

fn stem(word: &str) -> Option<String> {
    match (word.strip_suffix("ies"), word.strip_suffix('s')) {
        _ if word.is_empty() || FILLERS.contains(&word) => None,
        (Some(stem), _) if stem.len() > 2 => Some(format!("{stem}y")),
        (_, Some(stem)) if stem.len() > 2 => Some(stem.into()),
        _ => Some(word.into()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TOOLS: [(&str, &str); 11] = [
        ("repoEditHook", "Edit a hook in a repository"),
        ("repoEdit", "Edit a repository's properties"),
        ("repoListBranches", "List a repository's branches"),
        ("repoListTags", "List a repository's tags"),
        ("issueListIssues", "List a repository's issues"),
        ("issueCreateComment", "Add a comment to an issue"),
        ("listCoreV1NamespacedPod", "List or watch objects"),
        ("listCoreV1PodForAllNamespaces", "List or watch objects"),
        ("get_http_status", "Says whether the site is up"),
        ("milestones", "Due dates"),
        ("kiji", "記事を公開する"),
    ];

    fn found(query: &str, hidden: &str) -> Vec<&'static str> {
        let texts = TOOLS.iter().map(|(name, description)| Texts { name, title: "", domain: "", description });
        let ranked = Index::new(texts).rank(query, &TOOLS.map(|(name, _)| name != hidden));
        ranked.into_iter().map(|tool| TOOLS[tool].0).collect()
    }

    #[test]
    fn the_tool_that_is_meant_comes_first() {
        for (query, meant) in [
            ("update the repositories", "repoEdit"),
            ("edit hook", "repoEditHook"),
            ("repo_list_tags", "repoListTags"),
            ("list branch", "repoListBranches"),
            ("comment on an issue", "issueCreateComment"),
            ("PODS", "listCoreV1NamespacedPod"),
            ("list pods in a namespace", "listCoreV1NamespacedPod"),
            ("readHTTPStatus", "get_http_status"),
            ("list milestones", "milestones"),
            ("公開", "kiji"),
        ] {
            assert_eq!(found(query, "")[0], meant, "{query}");
        }
    }

    #[test]
    fn a_hidden_tool_is_never_found() {
        assert_eq!(found("hook", "repoEditHook"), [""; 0]);
        assert_eq!(found("", "repoEditHook").len(), TOOLS.len() - 1);
    }
}
