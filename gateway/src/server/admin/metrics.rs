//! `/metrics`, in the OpenMetrics text format.

use std::{fmt, sync::Arc};

use prometheus_client::{
    collector::Collector,
    encoding::{DescriptorEncoder, NoLabelSet, text},
    metrics::MetricType,
    registry::Registry,
};

use super::{Traffic, traffic::ByStatus};
use crate::{
    base::histogram::Histogram,
    calls::ToolMetrics,
    config::Flow,
    relay,
    server::{Gateway, gateway::Snapshot},
};

type Labels = Vec<(&'static str, String)>;

/// One scrape. What needs the database is read first, since encoding cannot wait.
struct Scrape {
    gateway: Arc<Gateway>,
    snapshot: Arc<Snapshot>,
    flows: Vec<(Flow, relay::Progress)>,
}

pub async fn render(gateway: Arc<Gateway>) -> Result<String, fmt::Error> {
    let snapshot = gateway.snapshot();
    let flows = &snapshot.config.flows;
    let progress = relay::progress_of(&gateway.database, flows).await.unwrap_or_default();
    let flows = flows.iter().cloned().zip(progress).collect();
    let mut registry = Registry::with_prefix("loggia");
    registry.register_collector(Box::new(Scrape { gateway, snapshot, flows }));
    let mut body = String::new();
    text::encode(&mut body, &registry).map(|()| body)
}

impl Collector for Scrape {
    fn encode(&self, mut out: DescriptorEncoder) -> fmt::Result {
        let Self { gateway, snapshot, flows } = self;
        let apps = snapshot.config.apps.iter().map(|app| (&*app.id, &*snapshot.traffic[&app.id]));
        let traffic: Vec<_> = apps.chain([("loggia", &gateway.traffic)]).collect();
        by_status(&mut out, "requests", "Requests answered.", &traffic, |it| &it.requests)?;
        by_status(&mut out, "calls", "Tool calls answered.", &traffic, |it| &it.calls)?;
        let durations =
            traffic.iter().map(|(app, it)| (vec![("app", app.to_string())], &it.durations));
        let help = "Time to the head of the response.";
        histogram(&mut out, "request_duration_seconds", help, durations)?;
        tool_calls(&mut out, &gateway.calls.metrics)?;

        let replicas = snapshot.registry.apps.iter().flat_map(|app| {
            let labels = |address| vec![("app", app.id().into()), ("upstream", address)];
            app.replicas.all().iter().map(move |it| (labels(it.to_string()), it.is_up().into()))
        });
        gauge(&mut out, "upstream_up", "Whether a replica of an app is healthy.", replicas)?;
        let apps = snapshot.catalog.apps.iter();
        let dropped =
            apps.map(|it| (vec![("app", it.app.id().into())], it.vetted.dropped().len() as i64));
        gauge(&mut out, "dropped_tools", "Tools that break the protocol's rules.", dropped)?;

        let each_flow = |value: fn(&relay::Progress) -> i64| {
            flows.iter().map(move |(Flow { from, kind, to }, progress)| {
                let labels = [("from", from), ("type", kind), ("to", to)];
                (labels.map(|(name, text)| (name, text.clone())).into(), value(progress))
            })
        };
        let lag = each_flow(relay::Progress::lag_seconds);
        gauge(&mut out, "relay_lag_seconds", "The age of a flow's oldest waiting event.", lag)?;
        let held_up = each_flow(|progress| progress.problem.is_some().into());
        gauge(&mut out, "relay_held_up", "Whether a flow has a problem.", held_up)?;

        let mut one = |name, help, value| gauge(&mut out, name, help, [(Labels::new(), value)]);
        let is_up = gateway.sessions.is_trusted();
        one("store_up", "Whether the database has answered in the last 30 seconds.", is_up.into())?;
        let store = gateway.audit.health();
        one("store_writable", "Whether the database takes writes.", store.writable.into())?;
        one("audit_queued", "Audit entries waiting to be written.", store.audit_queued as i64)?;
        one("audit_unchained", "Written entries waiting to be chained.", store.audit_unchained)?;
        let mistakes = gateway.unapplied.load().len() as i64;
        one("config_mistakes", "Mistakes that keep a saved file out of force.", mistakes)?;
        one("pauses", "Pauses in force.", gateway.calls.pauses.list().len() as i64)?;
        one("live_tabs", "Tabs with an open socket.", gateway.tabs.count() as i64)
    }
}

fn by_status(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    traffic: &[(&str, &Traffic)],
    counter: fn(&Traffic) -> &ByStatus,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Counter)?;
    for (app, traffic) in traffic {
        for (status, count) in counter(traffic).counts() {
            let labels = [("app", *app), ("status", status)];
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
        }
    }
    Ok(())
}

fn tool_calls(out: &mut DescriptorEncoder, metrics: &ToolMetrics) -> fmt::Result {
    let tools = metrics.read();
    let labels = |app: &String, tool: &String| vec![("app", app.clone()), ("tool", tool.clone())];
    let help = "Calls of each tool, by how they ended.";
    let mut family = out.encode_descriptor("tool_calls", help, None, MetricType::Counter)?;
    for (app, tool, counts) in &tools {
        for (outcome, count) in counts.outcomes() {
            let labels = [labels(app, tool), vec![("outcome", outcome.into())]].concat();
            family.encode_family(&labels)?.encode_counter::<NoLabelSet, _, u64>(&count, None)?;
        }
    }
    let durations = tools.iter().map(|(app, tool, counts)| (labels(app, tool), &counts.durations));
    histogram(out, "tool_call_duration_seconds", "Time to a call's answer.", durations)
}

fn histogram<'a>(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    values: impl IntoIterator<Item = (Labels, &'a Histogram)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Histogram)?;
    values.into_iter().try_for_each(|(labels, histogram)| {
        let (sum, buckets) = histogram.read();
        let count = buckets.iter().map(|(_, count)| count).sum();
        family.encode_family(&labels)?.encode_histogram::<NoLabelSet>(sum, count, &buckets, None)
    })
}

fn gauge(
    out: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    values: impl IntoIterator<Item = (Labels, i64)>,
) -> fmt::Result {
    let mut family = out.encode_descriptor(name, help, None, MetricType::Gauge)?;
    values.into_iter().try_for_each(|(labels, value)| match labels.is_empty() {
        true => family.encode_gauge(&value),
        false => family.encode_family(&labels)?.encode_gauge(&value),
    })
}

impl fmt::Debug for Scrape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Scrape")
    }
}
