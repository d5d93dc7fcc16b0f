# What the module builds. The Go tests in deploy/ read the state of the runs
# "defaults", "new_rules", "everything" and "pull", and start the program from it.

mock_provider "google" {
  mock_data "google_project" {
    defaults = { number = "123456789" }
  }
  mock_resource "google_cloud_run_v2_service" {
    defaults = { uri = "https://pushsieve-abc123-ew.a.run.app" }
  }
}

override_resource {
  target = google_service_account.runtime
  values = { email = "pushsieve-run@acme-prod.iam.gserviceaccount.com" }
}

override_resource {
  target = google_service_account.push
  values = {
    email = "pushsieve-push@acme-prod.iam.gserviceaccount.com"
    name  = "projects/acme-prod/serviceAccounts/pushsieve-push@acme-prod.iam.gserviceaccount.com"
  }
}

override_resource {
  target = google_service_account.task
  values = {
    email = "pushsieve-task@acme-prod.iam.gserviceaccount.com"
    name  = "projects/acme-prod/serviceAccounts/pushsieve-task@acme-prod.iam.gserviceaccount.com"
  }
}

variables {
  project       = "acme-prod"
  region        = "europe-west1"
  image         = "europe-west1-docker.pkg.dev/acme-prod/pushsieve/pushsieve:v1"
  topics        = { orders = { id = "projects/acme-shop/topics/orders" } }
  rules         = file("tests/rules.yaml")
  target_topics = { archive = "projects/acme-data/topics/archive" }
  secret_env    = { HOOK_URL = { secret = "hook-url" }, HOOK_TOKEN = { secret = "hook-token" } }
}

run "defaults" {
  assert {
    condition = (
      google_cloud_run_v2_service_iam_binding.invokers.role == "roles/run.invoker" &&
      google_cloud_run_v2_service_iam_binding.invokers.members == toset(["serviceAccount:${output.push_service_account}"]) &&
      !google_cloud_run_v2_service.this.invoker_iam_disabled &&
      google_cloud_run_v2_service.this.ingress == "INGRESS_TRAFFIC_INTERNAL_ONLY"
    )
    error_message = "Only the push account may invoke the service."
  }

  assert {
    condition     = google_cloud_run_v2_service.this.template[0].service_account == output.runtime_service_account && google_service_account.runtime.account_id != google_service_account.push.account_id
    error_message = "The service must run as its own account."
  }

  assert {
    condition     = length(google_project_iam_member.dedup) == 0 && length(google_firestore_database.dedup) == 0 && length(google_monitoring_alert_policy.this) == 0
    error_message = "By default there is no database or alert."
  }

  assert {
    condition     = length(output.queues) == 0 && output.task_service_account == null && output.callback_url == null
    error_message = "Without queues there must be no task account or callback."
  }

  assert {
    condition = (
      keys(google_pubsub_topic.this) == ["dead", "retry"] &&
      keys(google_pubsub_subscription.kept) == ["dead"] &&
      keys(google_pubsub_topic_iam_member.parker) == ["dead"] &&
      output.audit_subscription == null &&
      !contains(google_cloud_run_v2_service.this.template[0].containers[0].env[*].name, "PUSHSIEVE_AUDIT")
    )
    error_message = "With audit off there must be no audit topic, subscription, grant or setting."
  }

  assert {
    condition = (
      google_cloud_run_v2_service.this.template[0].containers[0].ports[0].name == "h2c" &&
      google_cloud_run_v2_service.this.template[0].containers[0].startup_probe[0].http_get[0].path == "/health"
    )
    error_message = "The port must be h2c, with a start-up probe."
  }

  assert {
    condition = alltrue([
      for probe in google_cloud_run_v2_service.this.template[0].containers[0].startup_probe : probe.period_seconds * probe.failure_threshold == 240
    ])
    error_message = "The start-up probe must outlast 3 minutes of retries, within Cloud Run's limit of 240 s."
  }

  assert {
    condition = (
      google_workload_identity_service_agent.pubsub.parent == "projects/123456789/locations/global/serviceProducers/pubsub.googleapis.com" &&
      length(setsubtract(["cloudresourcemanager", "cloudtrace", "monitoring", "telemetry", "workloadidentity"], keys(google_project_service.api))) == 0
    )
    error_message = "A first deploy needs Pub/Sub's agent, and the APIs that create it and receive telemetry."
  }

  assert {
    condition     = google_cloud_run_v2_service.this.template[0].containers[0].resources[0].cpu_idle
    error_message = "Billing is by request by default."
  }

  assert {
    condition = (
      google_storage_bucket_object.rules.content == file("tests/rules.yaml") &&
      google_storage_bucket.rules.versioning[0].enabled &&
      google_storage_bucket.rules.public_access_prevention == "enforced"
    )
    error_message = "The rules must be stored as written, in a private, versioned bucket."
  }

  assert {
    condition = alltrue([
      for subscription in google_pubsub_subscription.push :
      subscription.dead_letter_policy[0].max_delivery_attempts == 100 && subscription.retry_policy[0].maximum_backoff == "600s"
    ])
    error_message = "The attempts must outlast an outage of hours."
  }

  assert {
    condition = alltrue([
      for subscription in merge(google_pubsub_subscription.push, google_pubsub_subscription.kept) :
      subscription.deletion_policy == "PREVENT" && subscription.message_retention_duration == "2678400s"
    ])
    error_message = "Subscriptions must keep messages for 31 days and refuse deletion."
  }
}

run "new_rules" {
  variables {
    rules = "routes: [{name: all, sql: 1=1, to: 'https://all.example.com/'}]"
  }

  assert {
    condition     = google_storage_bucket_object.rules.content == var.rules && output.rules_url == "gs://acme-prod-pushsieve-rules/rules.yaml"
    error_message = "New rules must replace the old at the same URL."
  }
}

run "shortest_deadline" {
  variables {
    ack_deadline_seconds = 10
  }

  assert {
    condition = (
      alltrue([for subscription in google_pubsub_subscription.push : subscription.ack_deadline_seconds == 10]) &&
      google_cloud_run_v2_service.this.template[0].timeout == "10s" &&
      [for env in google_cloud_run_v2_service.this.template[0].containers[0].env : env.value if env.name == "PUSHSIEVE_DEADLINE"] == ["9s"]
    )
    error_message = "The three deadlines must follow from one value."
  }
}

run "everything" {
  variables {
    rules          = file("tests/everything.yaml")
    pubsub_schemas = { order = "projects/acme-shop/schemas/order" }
    retry_topics   = ["analytics"]
    queues         = { partner = { max_dispatches_per_second = 0.5, max_concurrent_dispatches = 2 } }
    topics = {
      orders   = { id = "projects/acme-shop/topics/orders", ordered = true }
      payments = { id = "projects/acme-prod/topics/eu+payments", prefilter = "NOT attributes:heartbeat" }
      retry    = { id = "projects/acme-prod/topics/notes", route = "special-characters" }
    }
    target_services = { billing = "projects/acme-billing/locations/us-east1/services/billing" }
    env             = { HOOK_URL = "https://hook.example.com/" }
    secret_env = {
      HOOK_TOKEN = { secret = "hook-token", version = "2" }
      OLD_TOKEN  = { secret = "hook-token", version = "1" }
      SHARED     = { secret = "projects/987654321/secrets/shared" }
    }
    audit                = true
    dedup                = { window = "1h" }
    alerts               = { notification_channels = ["projects/acme-prod/notificationChannels/1"], backlog_age_seconds = 900 }
    invokers             = ["serviceAccount:app@acme-prod.iam.gserviceaccount.com"]
    vpc                  = { network = "main", subnetwork = "run" }
    ack_deadline_seconds = 120
    billing              = "instance"
  }

  assert {
    condition     = !google_cloud_run_v2_service.this.template[0].containers[0].resources[0].cpu_idle
    error_message = "Billing by instance means that CPU is always allocated."
  }

  assert {
    condition = { for key, subscription in google_pubsub_subscription.push : key => trimprefix(subscription.push_config[0].push_endpoint, output.url) } == {
      from-orders     = "/topics/orders"
      from-payments   = "/topics/eu%2Bpayments?ordered=false"
      from-retry      = "/routes/special-characters?topic=notes&ordered=false"
      retry           = "/retry"
      retry-analytics = "/retry"
    }
    error_message = "Each subscription must push to the path that names its topic, and say if it is unordered."
  }

  assert {
    condition = alltrue([
      for subscription in google_pubsub_subscription.push :
      subscription.push_config[0].oidc_token[0].audience == output.url &&
      subscription.push_config[0].oidc_token[0].service_account_email == output.push_service_account
    ])
    error_message = "Every push must carry a token for the service's URL."
  }

  assert {
    condition     = google_cloud_run_v2_service_iam_binding.invokers.members == toset(["serviceAccount:${output.push_service_account}", "serviceAccount:${output.task_service_account}", var.invokers[0]])
    error_message = "The invokers are the push account, the task account and those named."
  }

  assert {
    condition = alltrue([for queue in google_cloud_tasks_queue.this :
      queue.retry_config[0].max_attempts == -1 && queue.deletion_policy == "PREVENT" &&
      queue.rate_limits[0].max_dispatches_per_second == 0.5 && queue.rate_limits[0].max_concurrent_dispatches == 2
    ]) && output.queues == { partner = "projects/acme-prod/locations/europe-west1/queues/pushsieve-partner" }
    error_message = "A queue must have its limits, and must never delete a task."
  }

  assert {
    condition     = output.callback_url == "https://pushsieve-123456789.europe-west1.run.app" && google_pubsub_schema_iam_member.reader["order"].project == "acme-shop"
    error_message = "Tasks call the deterministic URL, and a schema's grant is in its own project."
  }

  assert {
    condition = (
      google_pubsub_topic_iam_member.dead_letter_publisher.topic == output.topics.dead &&
      google_pubsub_topic_iam_member.dead_letter_publisher.role == "roles/pubsub.publisher" &&
      google_pubsub_topic_iam_member.dead_letter_publisher.member == "serviceAccount:service-123456789@gcp-sa-pubsub.iam.gserviceaccount.com" &&
      alltrue([
        for key, subscription in google_pubsub_subscription.push :
        subscription.dead_letter_policy[0].dead_letter_topic == output.topics.dead &&
        google_pubsub_subscription_iam_member.dead_letter_subscriber[key].subscription == subscription.name &&
        google_pubsub_subscription_iam_member.dead_letter_subscriber[key].role == "roles/pubsub.subscriber" &&
        google_pubsub_subscription_iam_member.dead_letter_subscriber[key].member == google_pubsub_topic_iam_member.dead_letter_publisher.member
      ])
    )
    error_message = "Dead-lettering needs the publisher grant, and the subscriber grant on every push subscription."
  }

  assert {
    condition = length(output.topics) == 4 && alltrue([
      for topic in output.topics :
      contains([for subscription in merge(google_pubsub_subscription.push, google_pubsub_subscription.kept) : subscription.topic], topic)
    ])
    error_message = "Every topic needs a subscription."
  }

  assert {
    condition = alltrue([
      for subscription in merge(google_pubsub_subscription.push, google_pubsub_subscription.kept) : subscription.expiration_policy[0].ttl == ""
    ])
    error_message = "No subscription may expire."
  }

  assert {
    condition = (
      alltrue([for subscription in google_pubsub_subscription.push : subscription.ack_deadline_seconds == 120]) &&
      google_cloud_run_v2_service.this.template[0].timeout == "120s" &&
      [for env in google_cloud_run_v2_service.this.template[0].containers[0].env : env.value if env.name == "PUSHSIEVE_DEADLINE"] == ["115s"]
    )
    error_message = "The three deadlines must follow from one value."
  }

  assert {
    condition = (
      google_pubsub_subscription.push["from-orders"].enable_message_ordering &&
      !google_pubsub_subscription.push["retry"].enable_message_ordering &&
      google_pubsub_subscription.push["from-payments"].filter == "NOT attributes:heartbeat"
    )
    error_message = "Ordering and the prefilter belong to their own subscription."
  }

  assert {
    condition     = google_project_iam_member.dedup[0].condition[0].expression == "resource.name == \"projects/acme-prod/databases/pushsieve-dedup\""
    error_message = "The one project-level grant must be limited to the dedup database."
  }

  assert {
    condition     = length(google_firestore_field.expires[0].ttl_config) == 1 && length(google_firestore_field.expires[0].index_config[0].indexes) == 0
    error_message = "The expiry field needs a TTL and no index."
  }

  assert {
    condition = (
      [for grant in google_secret_manager_secret_iam_member.accessor : "${grant.project}/${grant.secret_id}"] == ["acme-prod/hook-token", "987654321/shared"] &&
      [for grant in google_cloud_run_v2_service_iam_member.target : "${grant.project}/${grant.location}/${grant.name}"] == ["acme-billing/us-east1/billing"] &&
      google_pubsub_topic_iam_member.target["archive"].project == "acme-data"
    )
    error_message = "Each secret and target gets one grant, in its own project."
  }

  assert {
    condition = (
      endswith(google_monitoring_alert_policy.this["dead_letters"].conditions[0].condition_threshold[0].filter, "one_of(\"pushsieve-dead\")") &&
      strcontains(google_monitoring_alert_policy.this["backlog"].conditions[0].condition_threshold[0].filter, "\"pushsieve-from-retry\", \"pushsieve-retry\"") &&
      google_monitoring_alert_policy.this["backlog"].conditions[0].condition_threshold[0].threshold_value == 900 &&
      google_monitoring_alert_policy.this["queue-partner"].conditions[0].condition_threshold[0].threshold_value == 450
    )
    error_message = "The alerts must watch this module's subscriptions."
  }
}

run "pull" {
  variables {
    mode           = "pull"
    pull_instances = 2
    topics = {
      orders   = { id = "projects/acme-shop/topics/orders", ordered = true }
      payments = { id = "projects/acme-prod/topics/eu+payments" }
      notes    = { id = "projects/acme-prod/topics/notes", route = "special-characters" }
    }
    rules          = file("tests/everything.yaml")
    pubsub_schemas = { order = "projects/acme-shop/schemas/order" }
    retry_topics   = ["analytics"]
    queues         = { partner = { max_dispatches_per_second = 5 } }
    audit          = true
    vpc            = { network = "main", subnetwork = "run" }
    alerts         = { notification_channels = [] }
  }

  assert {
    condition = alltrue([
      for key, subscription in google_pubsub_subscription.push :
      length(subscription.push_config) == 0 &&
      subscription.dead_letter_policy[0].dead_letter_topic == output.topics.dead &&
      google_pubsub_subscription_iam_member.pull_subscriber[key].subscription == subscription.name &&
      google_pubsub_subscription_iam_member.pull_viewer[key].subscription == subscription.name
    ])
    error_message = "In pull mode no subscription pushes, each still dead-letters, and the runtime account may read each."
  }

  assert {
    condition = [for env in google_cloud_run_v2_worker_pool.this[0].template[0].containers[0].env : split(" ", replace(env.value, "projects/acme-prod/subscriptions/", "")) if env.name == "PUSHSIEVE_SUBSCRIPTION"][0] == tolist([
      "pushsieve-from-notes?topic=notes&ordered=false&route=special-characters",
      "pushsieve-from-orders?topic=orders&ordered=true",
      "pushsieve-from-payments?topic=eu%2Bpayments&ordered=false",
      "pushsieve-retry?retry=true",
      "pushsieve-retry-analytics?retry=true",
    ])
    error_message = "The pool must pull every subscription, with its topic, ordering and route."
  }

  assert {
    condition = (
      google_cloud_run_v2_worker_pool.this[0].scaling[0].manual_instance_count == 2 &&
      google_cloud_run_v2_worker_pool.this[0].template[0].service_account == output.runtime_service_account &&
      google_cloud_run_v2_worker_pool.this[0].template[0].vpc_access[0].egress == "ALL_TRAFFIC" &&
      google_cloud_run_v2_service.this.template[0].scaling[0].min_instance_count == 0
    )
    error_message = "The pool runs as the service does, and the service scales to zero."
  }
}

run "pool_matches_service" {
  variables {
    mode       = "pull"
    cpu        = 2
    memory     = "1Gi"
    env        = { HOOK_URL = "https://hook.example.com" }
    secret_env = { HOOK_TOKEN = { secret = "hook-token", version = "3" } }
    vpc        = { network = "main", subnetwork = "run", egress = "PRIVATE_RANGES_ONLY" }
  }

  assert {
    condition = length(distinct([
      for template in [google_cloud_run_v2_service.this.template[0], google_cloud_run_v2_worker_pool.this[0].template[0]] : jsonencode({
        image  = template.containers[0].image
        args   = template.containers[0].args
        limits = template.containers[0].resources[0].limits
        vpc    = [template.vpc_access[0].egress, template.vpc_access[0].network_interfaces[0].network, template.vpc_access[0].network_interfaces[0].subnetwork]
        env = {
          for env in template.containers[0].env : env.name => [env.value, env.value_source]
          if !contains(["PUSHSIEVE_AUTH", "PUSHSIEVE_RETRY_ACCOUNT", "PUSHSIEVE_SUBSCRIPTION"], env.name)
        }
      })
    ])) == 1
    error_message = "The pool and the service must have the same image, arguments, limits, network and environment."
  }
}

run "telemetry_off" {
  variables {
    telemetry = false
    alerts    = { notification_channels = [] }
  }

  assert {
    condition = (
      length(google_project_iam_member.telemetry) + length(google_monitoring_dashboard.this) + length(google_monitoring_alert_policy.exported) == 0 &&
      !anytrue([for env in google_cloud_run_v2_service.this.template[0].containers[0].env : startswith(env.name, "OTEL_")]) &&
      keys(google_monitoring_alert_policy.this) == ["backlog", "dead_letters"]
    )
    error_message = "Without telemetry there must be no project-level grant, dashboard or export, and only the alerts on Google's metrics."
  }
}

run "retry_off" {
  variables {
    retry               = false
    deletion_protection = false
  }

  assert {
    condition = (
      keys(output.topics) == ["dead"] &&
      keys(google_pubsub_subscription.push) == ["from-orders"] &&
      length(google_pubsub_topic_iam_member.retrier) == 0 &&
      !contains(google_cloud_run_v2_service.this.template[0].containers[0].env[*].name, "PUSHSIEVE_RETRY")
    )
    error_message = "With retry off there must be no retry topic, subscription, grant or setting."
  }

  assert {
    condition     = google_pubsub_subscription.kept["dead"].deletion_policy == "DELETE" && google_storage_bucket.rules.force_destroy
    error_message = "Without deletion protection a destroy must be able to finish."
  }
}
