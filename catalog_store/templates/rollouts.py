"""Rollouts as their callers see them. `rollout_run` is the worker's side."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from catalog_store.catalog import audit
from catalog_store.core import Core
from catalog_store.db.database import lock_globally
from catalog_store.jobs.service import enqueue, new_job
from catalog_store.jobs.store import jobs
from catalog_store.model import exact_json
from catalog_store.model.access import Caller, Permission
from catalog_store.model.errors import ConflictError, InvalidInputError, NotFoundError
from catalog_store.model.records import Job, Page, PageRequest
from catalog_store.templates.job_kinds import ROLLOUT, RolloutParameters
from catalog_store.templates.model.reports import TenantOutcome
from catalog_store.templates.model.templates import TemplateVersion
from catalog_store.templates.store import rollouts, templates
from catalog_store.templates.versions import TEMPLATES_LOCK, existing_version


@dataclass(frozen=True, slots=True)
class RolloutSummary:
    job: Job
    version: int
    dry_run: bool


class Rollouts:
    def __init__(self, core: Core) -> None:
        self._database = core.resources.database
        self._jobs = core.jobs

    def submit(
        self,
        caller: Caller,
        name: str,
        *,
        version: int | None = None,
        tenants: Sequence[str] | None = None,
        dry_run: bool = False,
        migrate: bool = False,
        expected_preview_id: str | None = None,
    ) -> Job:
        """The version is chosen now, so the job is not affected by a later one."""
        caller.require(Permission.PROVISION)
        if migrate and not dry_run:
            # As for one table's migration, which rewrites rows and may quote them.
            caller.require(Permission.WRITE)
        with self._database.write() as connection:
            lock_globally(connection, TEMPLATES_LOCK)
            target = existing_version(connection, name, version)
            chosen = None
            if tenants is not None:
                members = templates.list_tenants(connection, target.template_id)
                if strangers := [tenant[:100] for tenant in tenants if tenant not in members]:
                    raise InvalidInputError(
                        f"These are not tenants of the template {name}: {', '.join(strangers[:20])}.",
                        field="tenants",
                    )
                chosen = [members[tenant] for tenant in tenants]
            if expected_preview_id is not None:
                _ensure_dry_run_of(connection, expected_preview_id, target)
            job = new_job(caller, None, target.template_id, ROLLOUT)
            asked = {"version": target.version, "dry_run": dry_run, "migrate": migrate}
            audit.append_with_receipt(
                connection, caller, None, "job.submit", name, kind=job.kind, job_id=job.id, **asked
            )
            parameters = RolloutParameters(
                version=target.version,
                dry_run=dry_run,
                migrate=migrate,
                tenant_ids=chosen,
                preview_job_id=expected_preview_id,
            )
            return enqueue(connection, job, parameters)

    def list(self, caller: Caller, name: str, page: PageRequest) -> Page[RolloutSummary]:
        caller.require(Permission.PROVISION)
        with self._database.read() as connection:
            template_id = existing_version(connection, name, None).template_id
        found = self._jobs.list_for(caller, template_id, page)
        with self._database.read() as connection:
            asked = [exact_json.loads(jobs.parameters(connection, job.id)) for job in found.items]
        summaries = [
            RolloutSummary(job, one["version"], one["dry_run"])
            for job, one in zip(found.items, asked, strict=True)
            # The job may just have expired.
            if one
        ]
        return Page(summaries, found.next_key)

    def summary(self, caller: Caller, job_id: str) -> RolloutSummary:
        job = self._jobs.get(caller, job_id)
        with self._database.read() as connection:
            asked = exact_json.loads(jobs.parameters(connection, job.id))
        return RolloutSummary(job, asked["version"], asked["dry_run"])

    def report(
        self, caller: Caller, job_id: str, page: PageRequest, status: str | None = None
    ) -> Page[TenantOutcome]:
        """As far as the job has come, whether it is running or how it ended."""
        if self._jobs.get(caller, job_id).kind != ROLLOUT.name:
            raise NotFoundError(f"The job {job_id} is not a rollout, and so has no report.")
        with self._database.read() as connection:
            return rollouts.list_outcomes(connection, job_id, page, status)


def _ensure_dry_run_of(connection: Connection, job_id: str, version: TemplateVersion) -> None:
    job = jobs.find(connection, None, job_id)
    if job is not None and (job.kind, job.entry_id) == (ROLLOUT.name, version.template_id):
        asked = exact_json.loads(jobs.parameters(connection, job_id))
        if asked["dry_run"] and asked["version"] == version.version:
            return
    raise ConflictError(
        f"That is no dry run of version {version.version} of {version.name}, so nothing was done.",
        field="expected_preview_id",
    )
