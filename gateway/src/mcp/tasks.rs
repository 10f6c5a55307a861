//! The tasks extension. A parked call is a task whose id is the action's, so any replica can say how it stands.

use rmcp::model::{ClientCapabilities, ErrorData, JsonObject, TASKS_EXTENSION_ID, Task, TaskStatus};
use serde::Serialize;
use serde_json::{Value, value::RawValue};
use tonic::{Code, Status};
use toolgate_limits::Charge;
use toolgate_proto::{
    self as pb, ActionStatus, CallToolResponse, Parked, Timestamp, UpdateParkedCallRequest, call_tool_response::Outcome,
};

use super::{Client, call, elicitation, envelope::Envelope, failure::Failure, results::SERVER_META, version::Era};

const POLL_INTERVAL_MS: u64 = 3000;
/// The least time for which gating keeps an outcome.
const RESULT_KEPT_MS: u64 = 600_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Get,
    Update,
    Cancel,
}

impl Method {
    pub fn named(method: &str) -> Option<Self> {
        match method {
            "tasks/get" => Some(Self::Get),
            "tasks/update" => Some(Self::Update),
            "tasks/cancel" => Some(Self::Cancel),
            _ => None,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TaskResult<'a> {
    result_type: &'a str,
    #[serde(flatten)]
    task: Option<Task>,
    #[serde(skip_serializing_if = "Option::is_none")]
    input_requests: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<Box<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<ErrorData>,
    #[serde(rename = "_meta")]
    meta: &'a JsonObject,
}

impl TaskResult<'_> {
    fn new(result_type: &'static str, task: Option<Task>) -> Self {
        Self { result_type, task, input_requests: None, result: None, error: None, meta: &SERVER_META }
    }
}

/// The task that a request names, if its client has declared the extension.
pub fn named_in<'a>(envelope: &'a Envelope) -> Result<&'a str, Failure> {
    if !envelope.takes_tasks {
        let mut needed = ClientCapabilities::default();
        needed.extensions = Some([(TASKS_EXTENSION_ID.into(), JsonObject::new())].into());
        return Err(Failure::new(http::StatusCode::BAD_REQUEST, ErrorData::missing_required_client_capability(needed)));
    }
    envelope.task_id.as_deref().ok_or_else(|| Failure::invalid_params("this method needs `params.taskId`"))
}

/// The `result` of a `tools/call` that waits for a person or for the app.
pub fn created(response: &CallToolResponse, opens_urls: bool) -> Option<impl Serialize + use<>> {
    let (parked, action) = open_call(response)?;
    let status =
        if opens_urls && !parked.approval_url.is_empty() { TaskStatus::InputRequired } else { TaskStatus::Working };
    let task = task(&action.id, status, [action.time, action.time, action.expire_time]);
    Some(TaskResult::new("task", Some(task.with_status_message(progress(parked)))))
}

/// Appends the `result` of a method of the extension to `out`.
pub async fn answer(
    out: &mut Vec<u8>,
    client: &mut Client,
    (method, id): (Method, &str),
    envelope: &Envelope<'_>,
) -> Result<Option<Charge>, Failure> {
    if method == Method::Get {
        return get(out, client, id, envelope.opens_urls).await;
    }
    // Whatever the client answers to the link grants nothing, and only ends the asking.
    let (withdraw, link_was_shown) = (method == Method::Cancel, envelope.is_retry);
    let request = client.bearer.request(UpdateParkedCallRequest { action_id: id.into(), withdraw, link_was_shown });
    client.gating.update_parked_call(request).await.map_err(failure)?;
    serde_json::to_writer(out, &TaskResult::new("complete", None))?;
    Ok(None)
}

async fn get(out: &mut Vec<u8>, client: &mut Client, id: &str, opens_urls: bool) -> Result<Option<Charge>, Failure> {
    let request = pb::GetParkedCallRequest { action_id: id.into(), public_url: client.public_url.to_string() };
    let standing = client.gating.get_parked_call(client.bearer.request(request)).await.map_err(failure)?.into_inner();
    let mut response = standing.call.unwrap_or_default();
    let charge = call::make_room(client, &mut response).await;
    let mut answer = TaskResult::new("complete", None);
    let message = open_call(&response).map(|(parked, _)| progress(parked));
    let status = if message.is_some() {
        answer.input_requests = elicitation::requests(&response).filter(|_| opens_urls && !standing.link_was_shown);
        if answer.input_requests.is_some() { TaskStatus::InputRequired } else { TaskStatus::Working }
    } else if standing.was_withdrawn {
        TaskStatus::Cancelled
    } else {
        let mut result = Vec::new();
        match call::write_result(&mut result, response, Era::Modern) {
            Ok(()) => answer.result = Some(serde_json::from_slice(&result)?),
            Err(failure) => answer.error = Some(failure.into_error()),
        }
        if answer.error.is_some() { TaskStatus::Failed } else { TaskStatus::Completed }
    };
    let mut task = task(id, status, [standing.time, standing.update_time, standing.expire_time]);
    task.status_message = message;
    serde_json::to_writer(out, &TaskResult { task: Some(task), ..answer })?;
    Ok(charge)
}

fn open_call(response: &CallToolResponse) -> Option<(&Parked, &pb::OwnAction)> {
    let Some(Outcome::Parked(parked)) = &response.outcome else { return None };
    let action =
        parked.action.as_ref().filter(|it| matches!(it.status(), ActionStatus::Pending | ActionStatus::Running));
    Some((parked, action?))
}

fn progress(parked: &Parked) -> String {
    match parked.approval_url.as_str() {
        "" => "Approved. The app has not answered yet.".into(),
        url => format!("{}Nothing has changed yet. The call waits for approval at {url}", elicitation::caution(parked)),
    }
}

fn task(id: &str, status: TaskStatus, times: [Option<Timestamp>; 3]) -> Task {
    let [created, updated, expires] = times.map(|time| Timestamp { nanos: 0, ..time.unwrap_or_default() });
    let waits_ms = u64::try_from(expires.seconds.max(updated.seconds) - created.seconds).unwrap_or(0) * 1000;
    let task = Task::new(id, status, created.to_string(), updated.to_string());
    task.with_ttl_ms(waits_ms + RESULT_KEPT_MS).with_poll_interval_ms(POLL_INTERVAL_MS)
}

fn failure(status: Status) -> Failure {
    match status.code() {
        Code::NotFound => Failure::invalid_params("this token has no task with this `taskId`"),
        _ => status.into(),
    }
}
