//! `sidelight mcp`: an MCP server on standard input and output. None of its tools takes a command to run.

mod coordinator;
mod ledger_tools;
mod transport;
mod worker;

use std::{borrow::Cow, sync::Arc};

use anyhow::{Context, Result};
use coordinator::CallingClient;
pub use coordinator::Coordinator;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
        ListToolsResult, PaginatedRequestParams, ProtocolVersion, ServerCapabilities, ServerConfig,
        Tool,
    },
    service::RequestContext,
};
use serde_json::Value;
use sidelight_profile::TaskId;

use crate::{os::message, recorder::tickets::WORKER_TOOLS, store::Store, sys::threads};

#[derive(Clone)]
pub struct Server {
    pub store: Store,
    /// The task of the worker that started the server.
    pub task: Option<TaskId>,
    /// Absent with `--no-ledger`.
    pub coordinator: Option<Coordinator>,
}

impl Server {
    fn tools(&self) -> Vec<Tool> {
        let mut tools = worker::tools();
        if self.coordinator.is_some() {
            tools.extend(ledger_tools::tools());
        }
        tools
    }

    /// Serves until the client hangs up.
    pub fn run(self) -> Result<()> {
        if self.coordinator.is_some() {
            crate::os::deadline::kill_commands_on_termination()?;
        }
        let runtime = threads::async_runtime()?;
        let served = runtime.block_on(async {
            self.serve(transport::Stdio::open())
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
    Tool::new(
        name,
        description,
        Arc::new(schema.as_object().cloned().unwrap_or_default()),
    )
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        let implementation = Implementation::new("sidelight", env!("CARGO_PKG_VERSION"));
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(implementation)
    }

    /// Later versions let a server ask only within a call, and a run can end, and need a person, between calls.
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        ProtocolVersion::known_up_to(&ProtocolVersion::V_2025_11_25).into()
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let server = self.clone();
        let name = request.name;
        let arguments = Value::Object(request.arguments.unwrap_or_default());
        if self.tools().iter().all(|tool| tool.name != name) {
            return Err(ErrorData::invalid_params(
                format!("there is no tool {name}"),
                None,
            ));
        }
        let call = ["claudecode/toolUseId", "callId"]
            .iter()
            .find_map(|key| context.meta.0.0.get(*key)?.as_str())
            .map(str::to_owned);
        let caller = CallingClient {
            peer: context.peer,
            runtime: tokio::runtime::Handle::current(),
        };
        let work = move || match &server.coordinator {
            Some(coordinator) if !WORKER_TOOLS.contains(&&*name) => {
                coordinator.call(&name, arguments, &caller)
            }
            _ => server.call_as_worker(&name, &arguments, call.as_deref()),
        };
        let done = tokio::task::spawn_blocking(work).await;
        Ok(match done.map_err(anyhow::Error::from).flatten() {
            Ok(value) => CallToolResult::structured(value),
            Err(error) => CallToolResult::error(vec![ContentBlock::text(message::cause(&error))]),
        }
        .into())
    }
}
