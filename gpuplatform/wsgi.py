import gc
import os
from importlib import import_module

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpuplatform.settings")

application = get_wsgi_application()

# Gunicorn's processes share what is loaded before they fork, unless their garbage collector writes to it.
import_module(settings.ROOT_URLCONF)
gc.freeze()
