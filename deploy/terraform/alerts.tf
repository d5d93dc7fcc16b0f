# Optional: alerts. docs/operating.md has a runbook entry for each title.

locals {
  subscription_filter = "resource.type = \"pubsub_subscription\" AND metric.type = \"pubsub.googleapis.com/subscription/%s\" AND resource.labels.subscription_id = one_of(%s)"
  input_subscriptions = join(", ", [for subscription in google_pubsub_subscription.push : format("%q", subscription.name)])

  dead_letter_filter  = format(local.subscription_filter, "num_undelivered_messages", format("%q", google_pubsub_subscription.kept["dead"].name))
  backlog_size_filter = format(local.subscription_filter, "num_undelivered_messages", local.input_subscriptions)
  backlog_age_filter  = format(local.subscription_filter, "oldest_unacked_message_age", local.input_subscriptions)
  queue_depth_filters = {
    for key, queue in google_cloud_tasks_queue.this :
    key => "resource.type = \"cloud_tasks_queue\" AND metric.type = \"cloudtasks.googleapis.com/queue/depth\" AND resource.labels.queue_id = \"${queue.name}\""
  }

  dead_letter_subscription = "projects/${var.project}/subscriptions/${google_pubsub_subscription.kept["dead"].name}"

  # On Google's own metrics.
  alerts = var.alerts == null ? {} : merge(
    {
      dead_letters = {
        title     = "dead letters are waiting"
        filter    = local.dead_letter_filter
        threshold = 0
        advice    = "Run `pushsieve inspect ${local.dead_letter_subscription}` for the causes. Fix them, then run `pushsieve replay` on this subscription within ${local.longest_retention_days} days."
      }
      backlog = {
        title     = "the backlog is old"
        filter    = local.backlog_age_filter
        threshold = var.alerts.backlog_age_seconds
        advice    = "A target or the service is failing; the service's log says which. A message is dead-lettered after ${var.max_delivery_attempts} attempts."
      }
    },
    {
      # Cloud Tasks reports no age, so the threshold is the depth that takes that long to dispatch.
      for key, queue in var.queues : "queue-${key}" => {
        title     = "a queue is long (${key})"
        filter    = local.queue_depth_filters[key]
        threshold = var.alerts.backlog_age_seconds * queue.max_dispatches_per_second
        advice    = "Copies arrive faster than the queue's rate, or its target is failing. Cloud Tasks deletes a task after 31 days."
      }
    },
  )

  decode_errors = "pushsieve_decode_errors_total{${local.selector}}"

  # On pushsieve's metrics. An idle instance exports nothing, so a window may hold one sample or none.
  exported_alerts = var.alerts == null || !var.telemetry ? {} : merge(local.is_pull ? { pull_failures = local.pull_alert } : {}, {
    stale_rules = {
      title    = "the rules are stale"
      query    = "max(avg_over_time(pushsieve_rules_stale{${local.selector}}[10m])) > 0.5"
      duration = "300s"
      advice   = "Running instances keep the old rules, and no new instance can start. Run `pushsieve validate ${local.rules_url}`."
    }
    open_breaker = {
      title    = "a breaker is open"
      query    = "max by (target) (avg_over_time(pushsieve_breaker_open{${local.selector}}[10m])) > 0.5"
      duration = "300s"
      advice   = "The target is timing out or has asked for a pause, and its copies wait for a retry. The service's log has the cause."
    }
    decode_errors = {
      title = "payloads cannot be decoded"
      # increase() needs two samples in its window. An instance's counter never resets, so this subtracts its earlier value, or 0.
      query    = "sum(max_over_time(${local.decode_errors}[10m]) - (max_over_time(${local.decode_errors}[1d] offset 10m) or 0 * max_over_time(${local.decode_errors}[10m]))) > 0"
      duration = "0s"
      advice   = "Run `pushsieve inspect ${local.dead_letter_subscription} --reason decode-error --show 5` for the cause and the remedy."
    }
  })

  # A deleted subscription has no backlog to alert on. A lasting failure recurs every 30 seconds, which is 0.03 a second.
  pull_alert = {
    title    = "a subscription cannot be pulled"
    query    = "max by (subscription) (rate(pushsieve_pull_failures_total{${local.selector}}[10m])) > 0.01"
    duration = "0s"
    advice   = "The worker pool's log has the cause. Apply the module again to restore the subscription or its grant."
  }
}

resource "google_monitoring_alert_policy" "this" {
  for_each = local.alerts

  project               = var.project
  display_name          = "${var.name}: ${each.value.title}"
  combiner              = "OR"
  notification_channels = var.alerts.notification_channels
  user_labels           = var.labels

  conditions {
    display_name = each.value.title

    condition_threshold {
      filter          = each.value.filter
      comparison      = "COMPARISON_GT"
      threshold_value = each.value.threshold
      duration        = "60s"

      aggregations {
        alignment_period   = "60s"
        per_series_aligner = "ALIGN_MAX"
      }
    }
  }

  documentation {
    content   = each.value.advice
    mime_type = "text/markdown"
  }
}

resource "google_monitoring_alert_policy" "exported" {
  for_each = local.exported_alerts

  project               = var.project
  display_name          = "${var.name}: ${each.value.title}"
  combiner              = "OR"
  notification_channels = var.alerts.notification_channels
  user_labels           = var.labels

  conditions {
    display_name = each.value.title

    condition_prometheus_query_language {
      query               = each.value.query
      duration            = each.value.duration
      evaluation_interval = "60s"

      # A metric's descriptor exists only after its first export.
      disable_metric_validation = true
    }
  }

  documentation {
    content   = each.value.advice
    mime_type = "text/markdown"
  }
}
