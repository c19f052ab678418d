"""Many tenants run as one: templates, restores and quotas."""

from functools import partial

from catalog_store.services.core import Core
from catalog_store.services.tenancy.conforming import Conformer
from catalog_store.services.tenancy.layouts import Layouts
from catalog_store.services.tenancy.provisioning import Provisioning
from catalog_store.services.tenancy.rates import Rates
from catalog_store.services.tenancy.restore import Restores
from catalog_store.services.tenancy.rollout_run import RolloutRun
from catalog_store.services.tenancy.rollouts import Rollouts
from catalog_store.services.tenancy.surveys import Surveyor
from catalog_store.services.tenancy.table_formats import TemplateFormats
from catalog_store.services.tenancy.templates import Templates


class Tenancy:
    def __init__(self, core: Core) -> None:
        layouts, formats = Layouts(), TemplateFormats(core)
        surveyor = Surveyor(core, formats)
        conformer = Conformer(core, formats, surveyor)
        self.templates = Templates(core.resources.database, formats)
        self.provisioning = Provisioning(core, layouts, surveyor, conformer)
        self.rollouts = Rollouts(core)
        self.begin_rollout = partial(RolloutRun, core, layouts, surveyor, conformer)
        self.restores = Restores(core)
        self.rates = Rates()
