//! Tests of the manifest crate, through its public interface.
#![cfg(test)]

mod approvals;
mod arguments;
mod assistant;
mod bodies;
mod calls;
mod digits;
mod files;
mod fuzz;
mod listed;
mod mistakes;
mod people;
mod properties;
mod rules;
mod schema;
mod shared_schemas;
mod styles;
mod template;

use toolgate_manifest::{Arguments, Manifest, RequestTemplate};

/// Lines 1 to 3 of a manifest. Its tools follow.
const HEAD: &str = "workspace: acme
upstreams: { cms: { url: 'https://cms.example.com/api/', identity: { type: credential, header: X-Api-Key } } }
tools:
";

fn parsed(source: &str) -> Manifest {
    Manifest::parse(source).unwrap_or_else(|problems| panic!("{problems}"))
}

fn problems(source: &str) -> String {
    Manifest::parse(source).err().unwrap_or_else(|| panic!("accepted: {source:.500}")).render("m")
}

/// The template of a tool that takes any value for `a`, `b`, `c` and `d`.
fn template(request: &str) -> RequestTemplate {
    let input = "{ properties: { a: {}, b: {}, c: {}, d: {} }, required: [a, b] }";
    compiled(&format!(
        "{HEAD}  t: {{ description: d, effect: write, input: {input}, audit_values: [a, b, c, d], request: {request} }}"
    ))
}

/// The template of the tool `t`.
fn compiled(source: &str) -> RequestTemplate {
    let manifest = parsed(source);
    RequestTemplate::compile(&manifest.tools["t"].route().unwrap().request, &manifest.upstreams["cms"]).unwrap()
}

fn build(template: &RequestTemplate, arguments: &str) -> Result<http::Request<String>, String> {
    template.build(&Arguments::parse(arguments).unwrap()).map_err(|error| error.to_string())
}
