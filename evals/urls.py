from django.urls import path, re_path

from evals.views import listing, results, upload

urlpatterns = [
    path("", listing.eval_list, name="eval-list"),
    path("upload/", upload.upload, name="upload"),
    # An id may hold any character, so an eval's other pages need prefixes of their own.
    re_path(r"^evals/(?P<name>[\s\S]+)/\Z", results.eval_page, name="eval"),
]
