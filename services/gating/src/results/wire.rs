//! Presented results and errors as protobuf messages, which is how they are both sent and stored.

use toolgate_proto::{self as pb, BadEnum};

use super::{
    bulk::{ItemOutcome, ItemOutcomes},
    cut::Cut,
    next::NextCall,
    output::Content,
    present::{ToolError, ToolResult},
};

impl From<ToolResult> for pb::ToolResult {
    /// The message has one text, so several blocks are joined as lines.
    fn from(ToolResult { content, cut, total, has_next_page, next, items }: ToolResult) -> Self {
        let NextCall { arguments_json: next_arguments_json, call_json: next_call_json, .. } = next;
        let cut =
            cut.map(|Cut { whole_bytes, kept_items, whole_items }| pb::Cut { whole_bytes, kept_items, whole_items });
        let mut result = Self { cut, total, has_next_page, next_arguments_json, next_call_json, ..Self::default() };
        let listed = items.listed.into_iter();
        result.items =
            listed.map(|ItemOutcome { name, failed, message }| pb::ItemOutcome { name, failed, message }).collect();
        (result.item_count, result.failed_item_count) = (items.count, items.failed);
        for block in content {
            match block {
                Content::Note(note) => result.notes.push(note),
                Content::File(file) => result.files.push(pb::File { text_offset: result.text.len() as u64, ..file }),
                Content::Json(text) if result.text.is_empty() => (result.text, result.is_json) = (text, true),
                Content::Text(text) if result.text.is_empty() => result.text = text,
                Content::Json(text) | Content::Text(text) => {
                    result.text.extend(["\n", &text]);
                    result.is_json = false;
                }
            }
        }
        result
    }
}

impl From<pb::ToolResult> for ToolResult {
    fn from(result: pb::ToolResult) -> Self {
        let block = |block| match block {
            pb::Block::Text(text) if result.is_json => Content::Json(text.into()),
            pb::Block::Text(text) => Content::Text(text.into()),
            pb::Block::File(file) => Content::File(file.clone()),
        };
        let mut content: Vec<_> = result.blocks().into_iter().map(block).collect();
        let pb::ToolResult {
            text: _,
            is_json: _,
            files: _,
            cut,
            total,
            has_next_page,
            next_arguments_json,
            next_call_json,
            notes,
            items,
            item_count,
            failed_item_count,
        } = result;
        let next = NextCall { arguments_json: next_arguments_json, call_json: next_call_json, ..NextCall::default() };
        content.extend(notes.into_iter().map(Content::Note));
        let cut =
            cut.map(|pb::Cut { whole_bytes, kept_items, whole_items }| Cut { whole_bytes, kept_items, whole_items });
        let listed =
            items.into_iter().map(|pb::ItemOutcome { name, failed, message }| ItemOutcome { name, failed, message });
        let items = ItemOutcomes { count: item_count, failed: failed_item_count, listed: listed.collect() };
        Self { content, cut, total, has_next_page, next, items }
    }
}

impl From<ToolError> for pb::Refusal {
    fn from(ToolError { reason, message, retry_after_ms, connect_url, was_sent }: ToolError) -> Self {
        Self { reason: pb::Reason::encode(reason), message, retry_after_ms, connect_url, was_sent }
    }
}

impl TryFrom<pb::Refusal> for ToolError {
    type Error = BadEnum;

    fn try_from(
        pb::Refusal { reason, message, retry_after_ms, connect_url, was_sent }: pb::Refusal,
    ) -> Result<Self, BadEnum> {
        Ok(Self { reason: pb::Reason::decode(reason)?, message, retry_after_ms, connect_url, was_sent })
    }
}
