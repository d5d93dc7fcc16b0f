# Optional: a worker pool that pulls the subscriptions. The service stays, for tasks and direct
# senders, so a change of mode updates each subscription in place and keeps its backlog.

locals {
  is_pull = var.mode == "pull"

  pool_env = merge(
    # A pool accepts no requests. It keeps the settings with which it creates tasks.
    { for name, value in local.plain_env : name => value if !contains(["PUSHSIEVE_AUTH", "PUSHSIEVE_RETRY_ACCOUNT"], name) },
    {
      PUSHSIEVE_SUBSCRIPTION = join(" ", [
        for key, input in local.inputs : "projects/${var.project}/subscriptions/${google_pubsub_subscription.push[key].name}?${input.pull_query}"
      ])
    },
  )
}

# A replaced subscription has the same name and an empty policy, so its grants are replaced too.
resource "google_pubsub_subscription_iam_member" "pull_subscriber" {
  for_each = toset(local.is_pull ? keys(local.inputs) : [])

  project      = var.project
  subscription = google_pubsub_subscription.push[each.key].name
  role         = "roles/pubsub.subscriber"
  member       = local.runtime

  lifecycle {
    replace_triggered_by = [google_pubsub_subscription.push[each.key].id]
  }
}

# Lets pushsieve read the subscription's retry policy.
resource "google_pubsub_subscription_iam_member" "pull_viewer" {
  for_each = toset(local.is_pull ? keys(local.inputs) : [])

  project      = var.project
  subscription = google_pubsub_subscription.push[each.key].name
  role         = "roles/pubsub.viewer"
  member       = local.runtime

  lifecycle {
    replace_triggered_by = [google_pubsub_subscription.push[each.key].id]
  }
}

resource "google_cloud_run_v2_worker_pool" "this" {
  count = local.is_pull ? 1 : 0

  project  = var.project
  location = var.region
  name     = "${var.name}-pull" # A pool cannot share a service's name.
  labels   = var.labels

  # The pool holds no messages.
  deletion_protection = false

  scaling {
    manual_instance_count = var.pull_instances
  }

  # Terraform cannot share nested blocks with the service. The test pool_matches_service keeps the two equal.
  template {
    service_account = google_service_account.runtime.email

    dynamic "vpc_access" {
      for_each = var.vpc[*]
      content {
        egress = vpc_access.value.egress
        network_interfaces {
          network    = vpc_access.value.network
          subnetwork = vpc_access.value.subnetwork
        }
      }
    }

    containers {
      image = var.image
      args  = ["serve"]

      resources {
        limits = { cpu = tostring(var.cpu), memory = var.memory }
      }

      dynamic "env" {
        for_each = local.pool_env
        content {
          name  = env.key
          value = env.value
        }
      }

      dynamic "env" {
        for_each = var.secret_env
        content {
          name = env.key
          value_source {
            secret_key_ref {
              secret  = env.value.secret
              version = env.value.version
            }
          }
        }
      }
    }
  }

  # The subscriptions depend on the service, and so on every grant that it waits for.
  depends_on = [
    google_pubsub_subscription_iam_member.pull_subscriber,
    google_pubsub_subscription_iam_member.pull_viewer,
    google_pubsub_topic_iam_member.retrier,
  ]
}
