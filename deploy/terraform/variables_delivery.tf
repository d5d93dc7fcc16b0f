# What the rules refer to, and what happens to a message that is not delivered.

variable "target_services" {
  description = "Private Cloud Run services that the rules send to, as projects/P/locations/L/services/S under keys of your choice."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for id in var.target_services : can(regex("^projects/[^/]+/locations/[^/]+/services/[^/]+$", id))])
    error_message = "Each of target_services must be projects/PROJECT/locations/REGION/services/SERVICE, not a URL."
  }
}

variable "target_topics" {
  description = "Topics that the rules send to, as projects/P/topics/T under keys of your choice."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for id in var.target_topics : can(regex("^projects/[^/]+/topics/[^/]+$", id))])
    error_message = "Each of target_topics must be projects/PROJECT/topics/TOPIC."
  }
}

variable "pubsub_schemas" {
  description = "Schemas that the rules name in `pubsub_schema`, as projects/P/schemas/S under keys of your choice."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition     = alltrue([for id in var.pubsub_schemas : can(regex("^projects/[^/]+/schemas/[^/@]+$", id))])
    error_message = "Each of pubsub_schemas must be projects/PROJECT/schemas/SCHEMA, with no revision."
  }
}

variable "env" {
  description = "Plain environment variables: values for $${env:NAME} in the rules, OTEL_*, PUSHSIEVE_LOG, PUSHSIEVE_RELOAD and PUSHSIEVE_TASK_ATTEMPTS."
  type        = map(string)
  default     = {}
  nullable    = false

  validation {
    condition = alltrue([
      for name in concat(keys(var.env), keys(var.secret_env)) :
      contains(["PUSHSIEVE_LOG", "PUSHSIEVE_RELOAD", "PUSHSIEVE_TASK_ATTEMPTS"], name) || (
        can(regex("^[A-Za-z_][A-Za-z0-9_]*$", name)) &&
        !can(regex("^(PUSHSIEVE_.*|PORT|K_SERVICE|K_REVISION|K_CONFIGURATION|GOOGLE_CLOUD_PROJECT)$", name))
      )
    ])
    error_message = "env and secret_env take plain variable names, and none that Cloud Run or this module sets. Of pushsieve's own, only PUSHSIEVE_LOG, PUSHSIEVE_RELOAD and PUSHSIEVE_TASK_ATTEMPTS are free."
  }

  validation {
    condition     = length(setintersection(keys(var.env), keys(var.secret_env))) == 0
    error_message = "A name cannot be in both env and secret_env."
  }
}

variable "secret_env" {
  description = "Values for $${env:NAME} that come from Secret Manager. `secret` is a secret's ID in this project, or projects/NUMBER/secrets/ID."
  type = map(object({
    secret  = string
    version = optional(string, "latest")
  }))
  default  = {}
  nullable = false

  validation {
    condition     = alltrue([for value in var.secret_env : can(regex("^(projects/[^/]+/secrets/)?[A-Za-z0-9_-]+$", value.secret))])
    error_message = "Each secret must be a secret's ID or projects/NUMBER/secrets/ID. The version goes in `version`."
  }
}

variable "retry" {
  description = "Park a failed copy on a retry topic, so that one broken target does not slow the others."
  type        = bool
  default     = true
  nullable    = false
}

variable "retry_topics" {
  description = "Each key becomes the topic and subscription NAME-retry-KEY, for a target's own `retry`."
  type        = set(string)
  default     = []
  nullable    = false

  validation {
    condition     = alltrue([for key in var.retry_topics : can(regex("^[A-Za-z0-9._-]{1,200}$", key))])
    error_message = "Each of retry_topics must be a key of letters, digits, dots, hyphens and underscores, such as analytics. The module creates the topic."
  }
}

variable "queues" {
  description = "Each entry becomes the Cloud Tasks queue NAME-KEY, for a target's `queue`."
  type = map(object({
    max_dispatches_per_second = number
    max_concurrent_dispatches = optional(number, 1000)
  }))
  default  = {}
  nullable = false

  validation {
    # A queue's ID has at most 100 characters.
    condition     = alltrue([for key in keys(var.queues) : can(regex("^[A-Za-z0-9-]{1,74}$", key))])
    error_message = "Each key of queues must be 1 to 74 letters, digits or hyphens."
  }

  validation {
    condition     = alltrue([for queue in var.queues : try(queue.max_dispatches_per_second > 0 && queue.max_dispatches_per_second <= 500, false)])
    error_message = "A queue's max_dispatches_per_second must be above 0 and at most 500."
  }

  validation {
    condition     = alltrue([for queue in var.queues : queue.max_concurrent_dispatches >= 1 && queue.max_concurrent_dispatches <= 5000 && queue.max_concurrent_dispatches % 1 == 0])
    error_message = "A queue's max_concurrent_dispatches must be a whole number from 1 to 5000."
  }
}

variable "audit" {
  description = "Keep the messages that match no route on an audit topic."
  type        = bool
  default     = false
  nullable    = false
}

variable "audit_retention_days" {
  description = "How long audited messages wait to be replayed."
  type        = number
  default     = 7
  nullable    = false

  validation {
    condition     = contains(range(1, 32), var.audit_retention_days)
    error_message = "audit_retention_days must be a whole number from 1 to 31."
  }
}

variable "dedup" {
  description = "Skip duplicate messages across instances, in a Firestore database of its own. `location` defaults to the region."
  type = object({
    window   = optional(string, "24h")
    location = optional(string)
  })
  default = null

  validation {
    condition     = var.dedup == null || try(timecmp(timeadd("2000-01-01T00:00:00Z", var.dedup.window), "2000-01-01T00:00:00Z") > 0, false)
    error_message = "dedup.window must be a positive duration in h, m or s, such as 24h."
  }
}

variable "ack_deadline_seconds" {
  description = "The ack deadline of every push subscription. The service's timeout and pushsieve's own deadline follow from it."
  type        = number
  default     = 30
  nullable    = false

  validation {
    condition     = contains(range(10, 601), var.ack_deadline_seconds)
    error_message = "ack_deadline_seconds must be a whole number from 10 to 600."
  }
}

variable "max_delivery_attempts" {
  description = "Pushes of one message before Pub/Sub moves it to the dead-letter topic. 100 take about 15 hours."
  type        = number
  default     = 100
  nullable    = false

  validation {
    condition     = contains(range(5, 101), var.max_delivery_attempts)
    error_message = "max_delivery_attempts must be a whole number from 5 to 100."
  }
}
