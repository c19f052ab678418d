"""Templates: many tenants get the same tables, and change together."""

from functools import partial

from catalog_store.core import Core
from catalog_store.sql.views import Views
from catalog_store.templates.applying import DiffApplier
from catalog_store.templates.content import ContentCache
from catalog_store.templates.members import Members
from catalog_store.templates.provisioning import Provisioning
from catalog_store.templates.rollout_run import RolloutRun
from catalog_store.templates.rollouts import Rollouts
from catalog_store.templates.versions import TemplateVersions


class Templates:
    def __init__(self, core: Core, views: Views) -> None:
        contents = ContentCache()
        applier = DiffApplier(core)
        self.versions = TemplateVersions(core.resources.database, core.formats, views)
        self.provisioning = Provisioning(core, contents, applier)
        self.members = Members(core)
        self.rollouts = Rollouts(core)
        self.begin_rollout = partial(RolloutRun, core, contents, applier)
