from django import template

from jobs.spec.limits import as_shown

register = template.Library()
register.filter("limit", as_shown)
