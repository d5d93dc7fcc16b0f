# The required inputs, and those that apply to every resource.

variable "project" {
  description = "ID of the project that gets the service, its subscriptions and its topics."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^([a-z0-9.-]+:)?[a-z][a-z0-9-]{4,28}[a-z0-9]$", var.project))
    error_message = "project must be a project ID, such as acme-prod."
  }
}

variable "region" {
  description = "Region of the service and of the rules bucket."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^[a-z]+-[a-z]+[0-9]+$", var.region))
    error_message = "region must be a region, such as europe-west1, and not a zone."
  }
}

variable "image" {
  description = "The pushsieve image, built from deploy/Dockerfile."
  type        = string
  nullable    = false

  validation {
    condition     = can(regex("^\\S+/\\S+$", var.image))
    error_message = "image must be a full image name, such as europe-west1-docker.pkg.dev/acme-prod/pushsieve/pushsieve:v1."
  }
}

variable "topics" {
  description = <<-EOT
    The existing topics to read, in any project. Each entry becomes the subscription NAME-from-KEY.
    `ordered` keeps the order of each ordering key. `prefilter` is a native Pub/Sub filter that drops
    messages before pushsieve sees them. `route` evaluates the subscription's messages against that route only.
  EOT
  type = map(object({
    id        = string
    ordered   = optional(bool, false)
    prefilter = optional(string)
    route     = optional(string)
  }))
  nullable = false

  validation {
    condition     = length(var.topics) > 0 && alltrue([for key in keys(var.topics) : can(regex("^[A-Za-z0-9._-]{1,200}$", key))])
    error_message = "topics needs at least one entry, and keys made of letters, digits, dots, hyphens and underscores."
  }

  validation {
    condition     = alltrue([for topic in var.topics : can(regex("^projects/[^/]+/topics/[^/]+$", topic.id))])
    error_message = "Each topic's id must be projects/PROJECT/topics/TOPIC."
  }

  validation {
    # length() counts characters; 256 bytes are 342 characters of unpadded base64.
    condition     = alltrue([for topic in var.topics : topic.prefilter == null ? true : length(trimsuffix(trimsuffix(base64encode(topic.prefilter), "="), "=")) <= 342])
    error_message = "Pub/Sub limits a prefilter to 256 bytes. Put longer conditions in the rules."
  }

  validation {
    condition     = alltrue([for topic in var.topics : topic.route == null ? true : try(contains([for route in yamldecode(var.rules).routes : tostring(route.name)], topic.route), false)])
    error_message = "A topic's route must be the name of a route in the rules."
  }
}

variable "rules" {
  description = "The rules document. Pass file(\"rules.yaml\"), which keeps the text exactly as written. Bundle it first if it names other files."
  type        = string
  nullable    = false

  validation {
    condition     = try(length(yamldecode(var.rules).routes) > 0, false)
    error_message = "rules must be the text of a YAML or JSON document with at least one route, not its path. `pushsieve validate FILE` says what is wrong."
  }

  validation {
    condition     = try(length(yamldecode(var.rules).include) == 0, true)
    error_message = "rules has `include`, which a stored document cannot follow. Pass the output of `pushsieve bundle FILE`."
  }
}

variable "name" {
  description = "Name of the service, and prefix of everything else."
  type        = string
  default     = "pushsieve"
  nullable    = false

  validation {
    # NAME-push must fit a service account's 30 characters.
    condition     = can(regex("^[a-z][a-z0-9-]{0,23}[a-z0-9]$", var.name)) && !startswith(var.name, "goog")
    error_message = "name must be 2 to 25 lower-case letters, digits or hyphens, start with a letter, and not start with goog."
  }
}

variable "rules_bucket" {
  description = "Name of the bucket to create for the rules, where PROJECT-NAME-rules is taken or is not a legal name."
  type        = string
  default     = null
}

variable "labels" {
  description = "Labels for the service, topics, subscriptions, bucket and alerts."
  type        = map(string)
  default     = {}
  nullable    = false
}

variable "deletion_protection" {
  description = "Refuse to delete or replace a subscription or a queue, which would discard the messages in it. Apply false first to destroy."
  type        = bool
  default     = true
  nullable    = false
}

variable "enable_apis" {
  description = "Enable the APIs that the chosen features need. They stay enabled after a destroy."
  type        = bool
  default     = true
  nullable    = false
}
