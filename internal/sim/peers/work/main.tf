terraform {
  required_providers {
    aws = { source = "hashicorp/aws" }
  }
}

# These spare Terraform the calls that it would make before it starts work.
provider "aws" {
  skip_credentials_validation = true
  skip_metadata_api_check     = true
  skip_requesting_account_id  = true
}

variable "group" { type = string }
variable "ids" { type = set(string) }

# The provider registers one target a call, and has no way to wait for health.
resource "aws_lb_target_group_attachment" "server" {
  for_each         = var.ids
  target_group_arn = var.group
  target_id        = each.value
}
