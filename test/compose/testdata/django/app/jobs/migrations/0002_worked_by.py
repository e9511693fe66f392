from django.db import migrations, models


class Migration(migrations.Migration):
    # Outside a transaction, SQLite lets the change wait for the writers that are at work.
    atomic = False
    dependencies = [("jobs", "0001_initial")]
    operations = [migrations.AddField("Job", "worked_by", models.CharField(max_length=10, null=True))]
