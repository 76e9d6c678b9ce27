from django.urls import path, re_path

from evals.views import exports, listing, preview, results, retries, upload

urlpatterns = [
    path("", listing.eval_list, name="eval-list"),
    path("upload/", upload.upload, name="upload"),
    path("export/", exports.download, name="export"),
    path("export/report/", exports.report, name="export-report"),
    path("retry/<int:pk>/preview/", preview.preview, name="retry-preview"),
    path("retry/<int:pk>/start/", preview.start, name="retry-start"),
    path("retries/<int:pk>/", retries.retry_page, name="retry"),
    path("retries/<int:pk>/cancel/", retries.cancel, name="retry-cancel"),
    path("retries/<int:pk>/continue/", retries.resume, name="retry-continue"),
    # An id may hold any character, so an eval's other pages need prefixes of their own.
    re_path(r"^evals/(?P<name>[\s\S]+)/\Z", results.eval_page, name="eval"),
]
