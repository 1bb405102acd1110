from gpuplatform.settings.api import *  # noqa: F403
from gpuplatform.settings.environment import *  # noqa: F403
from gpuplatform.settings.extensions import *  # noqa: F403
from gpuplatform.settings.jobs import *  # noqa: F403
from gpuplatform.settings.reaper import *  # noqa: F403
from gpuplatform.settings.signin import *  # noqa: F403
from gpuplatform.settings.web import *  # noqa: F403
from gpuplatform.settings.workers import *  # noqa: F403
