//! `sidelight mcp`: an MCP server on standard input and output. None of its tools takes a command to run.

mod worker;

use std::sync::Arc;

use anyhow::{Context, Result};
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation, ListToolsResult,
        PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use serde_json::Value;
use sidelight_profile::TaskId;
pub use worker::TOOLS as WORKER_TOOLS;

use crate::{store::Store, view::text};

#[derive(Clone)]
pub struct Server {
    pub store: Store,
    /// The task of the worker that started the server.
    pub task: Option<TaskId>,
}

impl Server {
    /// Serves until the client hangs up.
    pub fn run(self) -> Result<()> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_time().build()?;
        let served = runtime.block_on(async {
            self.serve(rmcp::transport::stdio())
                .await
                .context("no MCP client spoke on standard input")?
                .waiting()
                .await?;
            Ok(())
        });
        // A read of standard input cannot be cancelled.
        runtime.shutdown_background();
        served
    }
}

fn tool(name: &'static str, description: &'static str, schema: Value) -> Tool {
    Tool::new(name, description, Arc::new(schema.as_object().cloned().unwrap_or_default()))
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let implementation = Implementation::new("sidelight", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build()).with_server_info(implementation)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(worker::tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (server, name, arguments) =
            (self.clone(), request.name, Value::Object(request.arguments.unwrap_or_default()));
        if !WORKER_TOOLS.contains(&&*name) {
            return Err(ErrorData::invalid_params(format!("there is no tool {name}"), None));
        }
        let call = ["claudecode/toolUseId", "callId"]
            .iter()
            .find_map(|key| context.meta.0.0.get(*key)?.as_str())
            .map(str::to_owned);
        let done = tokio::task::spawn_blocking(move || server.call_as_worker(&name, &arguments, call.as_deref())).await;
        Ok(match done.map_err(anyhow::Error::from).flatten() {
            Ok(value) => CallToolResult::structured(value),
            Err(e) => CallToolResult::error(vec![ContentBlock::text(text::cause(&e))]),
        }
        .into())
    }
}
