# How the service and the worker pool run, who can reach them, and their monitoring.

variable "mode" {
  description = "`push` has Pub/Sub push to the service. `pull` adds the worker pool NAME-pull, which pulls the same subscriptions."
  type        = string
  default     = "push"
  nullable    = false

  validation {
    condition     = contains(["push", "pull"], var.mode)
    error_message = "mode must be push or pull."
  }

  validation {
    condition     = var.mode != "pull" || length(var.topics) + length(var.retry_topics) + (var.retry ? 1 : 0) <= 32
    error_message = "In pull mode an instance reads at most 32 subscriptions: topics, retry_topics and the shared retry topic together."
  }
}

variable "pull_instances" {
  description = "Instances of the worker pool in pull mode. It does not scale by itself; 0 pauses it."
  type        = number
  default     = 1
  nullable    = false

  validation {
    condition     = var.pull_instances >= 0 && floor(var.pull_instances) == var.pull_instances
    error_message = "pull_instances must be a whole number, 0 or more."
  }
}

variable "billing" {
  description = "The service's billing: `request`, or `instance`, which has no request fee but charges for idle time."
  type        = string
  default     = "request"
  nullable    = false

  validation {
    condition     = contains(["request", "instance"], var.billing)
    error_message = "billing must be request or instance."
  }
}

variable "concurrency" {
  description = "Maximum concurrent requests for one instance."
  type        = number
  default     = 200
  nullable    = false

  validation {
    condition     = contains(range(1, 1001), var.concurrency)
    error_message = "concurrency must be a whole number from 1 to 1000."
  }
}

variable "cpu" {
  description = "vCPUs of one instance."
  type        = number
  default     = 1
  nullable    = false

  validation {
    condition     = contains([1, 2, 4, 6, 8], var.cpu)
    error_message = "cpu must be 1, 2, 4, 6 or 8."
  }
}

variable "memory" {
  description = "Memory of one instance, in Mi or Gi."
  type        = string
  default     = "512Mi"
  nullable    = false

  validation {
    condition = try(alltrue([
      for mib in [tonumber(regex("^([0-9]+)[MG]i$", var.memory)[0]) * (endswith(var.memory, "Gi") ? 1024 : 1)] :
      mib >= (var.cpu > 4 ? 4096 : var.cpu > 2 ? 2048 : 512) && mib <= var.cpu * 4096
    ]), false)
    error_message = "memory must look like 512Mi or 2Gi. It must be at least 512Mi (2Gi for 4 vCPUs, 4Gi for more) and at most 4Gi a vCPU."
  }
}

variable "min_instances" {
  description = "Instances kept warm."
  type        = number
  default     = 0
  nullable    = false

  validation {
    condition     = var.min_instances >= 0 && floor(var.min_instances) == var.min_instances
    error_message = "min_instances must be a whole number, 0 or more."
  }
}

variable "max_instances" {
  description = "Maximum number of instances. Beyond their capacity, messages wait in the subscription."
  type        = number
  default     = 20
  nullable    = false

  validation {
    condition     = var.max_instances >= max(1, var.min_instances) && floor(var.max_instances) == var.max_instances
    error_message = "max_instances must be a whole number, at least 1 and at least min_instances."
  }
}

variable "ingress" {
  description = "Where requests may come from. The module's subscriptions are in the service's project, so they count as internal."
  type        = string
  default     = "INGRESS_TRAFFIC_INTERNAL_ONLY"
  nullable    = false

  validation {
    condition     = contains(["INGRESS_TRAFFIC_INTERNAL_ONLY", "INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER", "INGRESS_TRAFFIC_ALL"], var.ingress)
    error_message = "ingress must be INGRESS_TRAFFIC_INTERNAL_ONLY, INGRESS_TRAFFIC_INTERNAL_LOAD_BALANCER or INGRESS_TRAFFIC_ALL."
  }
}

variable "invokers" {
  description = "Other principals that may send events or read /metrics, such as serviceAccount:app@acme-prod.iam.gserviceaccount.com."
  type        = list(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for member in var.invokers : can(regex("^(serviceAccount|user|group|principal|principalSet):\\S+$", member))])
    error_message = "Each invoker must be a named serviceAccount:, user:, group:, principal: or principalSet:. pushsieve trusts whoever Cloud Run lets in, so it cannot be public."
  }
}

variable "vpc" {
  description = "Send outbound traffic through this subnet, which targets with internal ingress or private addresses need."
  type = object({
    network    = string
    subnetwork = string
    egress     = optional(string, "ALL_TRAFFIC")
  })
  default = null

  validation {
    condition     = var.vpc == null || try(contains(["ALL_TRAFFIC", "PRIVATE_RANGES_ONLY"], var.vpc.egress), false)
    error_message = "vpc.egress must be ALL_TRAFFIC or PRIVATE_RANGES_ONLY."
  }
}

variable "telemetry" {
  description = "Export metrics and spans to Cloud Monitoring and Cloud Trace, and create a dashboard."
  type        = bool
  default     = true
  nullable    = false
}

variable "alerts" {
  description = "Alert on waiting dead letters and on a backlog older than `backlog_age_seconds`; with telemetry, also on stale rules, an open breaker, decode errors and failures to pull."
  type = object({
    notification_channels = list(string)
    backlog_age_seconds   = optional(number, 1800)
  })
  default = null

  validation {
    condition     = var.alerts == null || try(var.alerts.backlog_age_seconds >= 60, false)
    error_message = "alerts.backlog_age_seconds must be at least 60."
  }
}
