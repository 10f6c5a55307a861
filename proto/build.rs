//! Compiles the `.proto` files without `protoc`, and writes each service's remote link, wrapper and batched methods.

use std::{env, error::Error, fmt::Write, fs, path::PathBuf};

use prost::Message;
use prost_types::FileDescriptorSet;

const FOLDER: &str = "toolgate/v1";
/// The methods on a call's path. Their requests may share a batch.
const BATCHED: [&str; 8] =
    ["CallTool", "Take", "Append", "Claim", "GetActionHistory", "FindSentCalls", "ResolveToken", "ResolveUser"];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo:rerun-if-changed={FOLDER}");
    let mut files = fs::read_dir(FOLDER)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>()?;
    files.sort();
    let descriptors = protox::compile(files, ["."])?;

    let out = PathBuf::from(env::var("OUT_DIR")?);
    fs::write(out.join("descriptors.bin"), descriptors.encode_to_vec())?;
    fs::write(out.join("remote.rs"), remote_links(&descriptors)?)?;
    fs::write(out.join("wrapped.rs"), wrappers(&descriptors)?)?;
    fs::write(out.join("batched.rs"), batched_methods(&descriptors)?)?;
    // Default stubs box the stream types, which lets a service be held as a trait object.
    let builder = tonic_prost_build::configure().generate_default_stubs(true);
    // These are then shared, and not copied.
    let shared =
        [".toolgate.v1.File.data", ".toolgate.v1.BatchedRequest.message", ".toolgate.v1.SendBatchResponse.message"];
    shared.into_iter().fold(builder, |builder, field| builder.bytes(field)).compile_fds(descriptors)?;
    Ok(())
}

/// Implements each service's trait for `Remote`, by handing every method to the generated client.
fn remote_links(descriptors: &FileDescriptorSet) -> Result<String, std::fmt::Error> {
    let mut code = String::new();
    for service in descriptors.file.iter().flat_map(|file| &file.service) {
        let (name, module) = (service.name(), snake_case(service.name()));
        writeln!(code, "#[tonic::async_trait] impl crate::{module}_server::{name} for Remote {{")?;
        for method in &service.method {
            let function = snake_case(method.name());
            let [input, output] = [method.input_type(), method.output_type()].map(rust_type);
            let (output, adapt) = match method.server_streaming() {
                true => (format!("tonic::codegen::BoxStream<{output}>"), ".map(boxed)"),
                false => (output, ""),
            };
            let send = match BATCHED.contains(&method.name()) {
                true => format!(r#"self.batched("toolgate.v1.{name}/{}", request, alone)"#, method.name()),
                false => "alone(request)".into(),
            };
            writeln!(
                code,
                "async fn {function}(&self, request: Request<{input}>) -> Result<Response<{output}>, Status> {{
                    let alone = |request| async move {{
                        let client = crate::{module}_client::{name}Client::new(self.channel.clone());
                        let mut client = client.max_decoding_message_size(crate::MAX_MESSAGE_BYTES);
                        client.{function}(self.prepare(request)).await{adapt}
                    }};
                    {send}.await
                }}"
            )?;
        }
        writeln!(code, "}}")?;
    }
    Ok(code)
}

/// Implements each service's trait for `Wrapped`. The signatures are those that `async_trait` would write.
fn wrappers(descriptors: &FileDescriptorSet) -> Result<String, std::fmt::Error> {
    let mut code = String::new();
    for service in descriptors.file.iter().flat_map(|file| &file.service) {
        let name = service.name();
        let methods = format!("crate::{}_server::{name}", snake_case(name));
        writeln!(code, "impl<S: {methods}, W: Wrapper> {methods} for Wrapped<S, W> {{")?;
        for method in &service.method {
            let (rpc, function) = (method.name(), snake_case(method.name()));
            let [input, mut output] = [method.input_type(), method.output_type()].map(rust_type);
            if method.server_streaming() {
                output = format!("tonic::codegen::BoxStream<{output}>");
            }
            writeln!(
                code,
                r#"fn {function}<'s, 'f>(&'s self, request: Request<{input}>) -> Answering<'f, {output}>
                where 's: 'f, Self: 'f {{
                    let parent = request.metadata().get(TRACEPARENT).cloned();
                    let answering = {methods}::{function}(&*self.service, request);
                    let answering = Box::pin(async {{ answering.await.map_err(mark_own) }});
                    self.wrapper.wrap("toolgate.v1.{name}/{rpc}", parent, answering)
                }}"#
            )?;
        }
        writeln!(code, "}}")?;
    }
    Ok(code)
}

/// For each service that has any, a function that gives its batched methods.
fn batched_methods(descriptors: &FileDescriptorSet) -> Result<String, std::fmt::Error> {
    let mut code = String::new();
    for service in descriptors.file.iter().flat_map(|file| &file.service) {
        let (name, module) = (service.name(), snake_case(service.name()));
        let method = |rpc: &str| {
            format!(
                r#"{{
                    let service = service.clone();
                    Method::new("toolgate.v1.{name}/{rpc}", move |request| {{
                        let service = service.clone();
                        async move {{ service.{}(request).await }}
                    }})
                }},"#,
                snake_case(rpc)
            )
        };
        let methods: String =
            service.method.iter().map(|it| it.name()).filter(|it| BATCHED.contains(it)).map(method).collect();
        if !methods.is_empty() {
            let service = format!("&Arc<impl crate::{module}_server::{name}>");
            writeln!(code, "pub fn {module}(service: {service}) -> Vec<Method> {{ vec![{methods}] }}")?;
        }
    }
    Ok(code)
}

fn rust_type(proto_type: &str) -> String {
    proto_type.replace(".toolgate.v1.", "crate::")
}

fn snake_case(name: &str) -> String {
    let words = name.chars().flat_map(|c| c.is_uppercase().then_some('_').into_iter().chain(c.to_lowercase()));
    words.skip(1).collect()
}
