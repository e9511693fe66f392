from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("jobs", "0001_initial")]
    # On SQLite, AddField would drop the table and make it again, under the version that is serving.
    operations = [
        migrations.RunSQL(
            "ALTER TABLE jobs_job ADD COLUMN worked_by varchar(10)",
            state_operations=[migrations.AddField("Job", "worked_by", models.CharField(max_length=10, null=True))],
        )
    ]
