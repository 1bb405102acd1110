import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "gpuplatform.settings")

# Each web thread keeps its connection, as opening one takes longer than most requests.
settings.DATABASES["default"].update(CONN_MAX_AGE=600, CONN_HEALTH_CHECKS=True)

application = get_wsgi_application()
